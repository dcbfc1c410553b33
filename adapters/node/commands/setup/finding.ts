/** What `check` says of one thing. Only a `problem` fails the check. */
export interface CheckFinding {
  level: "ok" | "warning" | "problem";
  /** Its place in the configuration, such as `agents.search`. */
  subject: string;
  message: string;
}
