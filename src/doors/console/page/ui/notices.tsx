/** What each action came to. They lie over the page, so that nothing on it moves. */
import { signal } from "@preact/signals";

const SHOWN_MS = 8000;

interface Notice {
  text: string;
  isRefusal: boolean;
}

const notices = signal<Notice[]>([]);

export function announce(text: string): void {
  const notice = { text, isRefusal: false };
  notices.value = [notice, ...notices.value.filter(({ isRefusal }) => isRefusal)];
  setTimeout(() => dismiss(notice), SHOWN_MS);
}

/** It stays until it is dismissed. */
export function announceRefusal(text: string): void {
  notices.value = [{ text, isRefusal: true }, ...notices.value.filter((other) => other.text !== text)];
}

function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

export function Notices() {
  return (
    <section class="notices" aria-label="Notices" aria-live="polite">
      {notices.value.map((notice) => (
        <div key={notice.text} class={`notice ${notice.isRefusal ? "bad" : "good"}`}>
          <p role={notice.isRefusal ? "alert" : undefined}>{notice.text}</p>
          {notice.isRefusal && (
            <button type="button" onClick={() => dismiss(notice)}>
              Dismiss
            </button>
          )}
        </div>
      ))}
    </section>
  );
}
