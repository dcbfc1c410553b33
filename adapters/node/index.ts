export { type NodeOptions, nodePlatform } from "./platform.ts";
