// Prints the closing line of a run, from vitest's reports and the number of steps that failed.
import { readdirSync, readFileSync } from "node:fs";

const [folder, failedSteps] = process.argv.slice(2);
const reports = readdirSync(folder).map((file) => JSON.parse(readFileSync(`${folder}/${file}`, "utf8")));
const sum = (field) => reports.reduce((total, report) => total + report[field], 0);
const failed = Math.max(sum("numFailedTests"), Number(failedSteps));
console.log(`${sum("numPassedTests")} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
