import { render } from "preact";
import { App } from "./app.tsx";
import { resumeSession } from "./gateway/session.ts";
import { ignoreRepeats } from "./ui/action.tsx";

ignoreRepeats();
addEventListener("hashchange", () => location.hash.startsWith("#token=") && resumeSession());
void resumeSession();
render(<App />, document.body);
