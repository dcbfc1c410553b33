/** What the fixture's tools, prompts and resources return. */
export const text = (text) => ({ type: "text", text });

export const says = (words) => ({ content: [text(words)] });

export const embedded = (uri, text, mimeType = "text/plain") => ({
  type: "resource",
  resource: { uri, mimeType, text },
});

// The suite reads neither, so each is only its format's signature.
export const IMAGE = { type: "image", mimeType: "image/png", data: btoa("\x89PNG\r\n\x1a\n") };
export const AUDIO = { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\x04\0\0\0WAVE") };
