const OPEN = "<think>";
const CLOSE = "</think>";

/** Drops the `<think>` block with which a reasoning model opens its text, where the server has not lifted it out. */
export class ThinkingFilter {
  #state: "start" | "thinking" | "after" | "answer" = "start";
  /** Leading white space, and what may be the beginning of a tag. */
  #space = "";
  #held = "";

  /** Returns the part of a piece that surely belongs to the answer. */
  push(piece: string): string {
    let text = this.#held + piece;
    this.#held = "";
    if (this.#state === "start") {
      const opening = text.trimStart();
      this.#space += text.slice(0, text.length - opening.length);
      if (OPEN.startsWith(opening)) return this.#hold(opening);
      this.#state = opening.startsWith(OPEN) ? "thinking" : "answer";
      text = this.#state === "answer" ? this.#space + opening : opening;
    }
    if (this.#state === "thinking") {
      const end = text.indexOf(CLOSE);
      if (end < 0) return this.#hold(text.slice(-CLOSE.length));
      this.#state = "after";
      text = text.slice(end + CLOSE.length);
    }
    if (this.#state === "after") text = text.trimStart();
    if (text) this.#state = "answer";
    return text;
  }

  end(): string {
    return this.#state === "start" && this.#held !== OPEN ? this.#space + this.#held : "";
  }

  #hold(text: string): string {
    this.#held = text;
    return "";
  }
}
