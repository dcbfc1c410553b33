/** Who has signed in to the console. One who is no admin is there to approve calls. */
export interface ConsoleSession {
  name: string;
  displayName?: string;
  isAdmin: boolean;
}
