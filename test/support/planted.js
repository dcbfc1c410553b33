import { randomBytes } from "node:crypto";

/** For each rule, makes a fresh fake secret and a text that holds it. */
export const PLANTED = {
  "github-token": () => {
    const secret = `ghp_${randomBytes(18).toString("hex")}`;
    return { text: secret, secret };
  },
};
