/** Whatever changes something. It runs once for one wish, however that was clicked or typed, and says what came of it. */
import type { TargetedKeyboardEvent } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../../../protocol/errors.ts";
import { refresh } from "../gateway/resource.ts";
import { announce, announceRefusal } from "./notices.tsx";
import { Alert, type Parent } from "./widgets.tsx";

/** For this long after an action, or after a dialog has opened, a press is more likely a slip than a wish. */
const SLIP_MS = 600;

/** How far from its first place, in pixels, a second tap may land. */
const SLIP_PX = 24;

const lastPress = { x: -Infinity, y: -Infinity };

/** Resolves to a sentence that says what it did, unless the page shows that anyway. */
type Run = () => Promise<string | undefined>;

/** The second click of a double click, and a key that is held, could hit whatever has appeared meanwhile. */
export function ignoreRepeats(): void {
  const ignore = (event: Event, selector: string) => {
    if (!(event.target instanceof Element && event.target.closest(selector))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("pointerdown", ({ clientX, clientY }) => Object.assign(lastPress, { x: clientX, y: clientY }), true);
  addEventListener("click", (event) => event.detail > 1 && ignore(event, "a, button:not(.repeats)"), true);
  addEventListener(
    "keydown",
    (event) => event.repeat && event.key === "Enter" && ignore(event, ":not(textarea)"),
    true,
  );
}

function useAction(run: Run, onRefusal: (problem: string) => void) {
  const isRunning = useRef(false);
  const [isBusy, setBusy] = useState(false);
  const start = async () => {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    await run().then(
      (said) => said && announce(said),
      (error: unknown) => onRefusal(messageOf(error)),
    );
    refresh();
    setTimeout(() => {
      isRunning.current = false;
      setBusy(false);
    }, SLIP_MS);
  };
  return { start, isBusy };
}

interface ButtonProps {
  label: string;
  /** Its name for a screen reader, where a list has many of one label. */
  name?: string;
  look?: "primary" | "danger" | "plain";
  /** It then keeps its place and its focus. */
  isOff?: boolean;
}

export function Button({ label, name, look, isOff, press }: ButtonProps & { press(): void }) {
  return (
    <button type="button" class={look} aria-label={name} aria-disabled={isOff} onClick={() => isOff || press()}>
      {label}
    </button>
  );
}

/** An action that needs no question first. */
export function Action({ run, ...button }: ButtonProps & { run: Run }) {
  const { start, isBusy } = useAction(run, announceRefusal);
  return <Button {...button} isOff={button.isOff || isBusy} press={start} />;
}

interface FormProps extends Parent {
  verb: string;
  look?: ButtonProps["look"];
  isOff?: boolean;
  /** The buttons beside the one that submits. */
  beside?: Parent["children"];
  run: Run;
}

/** A refusal stands under the buttons until the next try, and the fields keep their values. */
export function Form({ verb, look = "primary", isOff, beside, run, children }: FormProps) {
  const [problem, setProblem] = useState<string>();
  const { start, isBusy } = useAction(() => {
    setProblem(undefined);
    return run();
  }, setProblem);
  const submit = (event: Event) => {
    event.preventDefault();
    if (!isOff) void start();
  };
  const submitByKeys = ({ key, ctrlKey, metaKey, repeat, currentTarget }: TargetedKeyboardEvent<HTMLFormElement>) => {
    if (key === "Enter" && (ctrlKey || metaKey) && !repeat) currentTarget.requestSubmit();
  };
  return (
    <form class="fields" onSubmit={submit} onKeyDown={submitByKeys}>
      {children}
      <div class="actions">
        <button type="submit" class={look} aria-disabled={isOff || isBusy}>
          {verb}
        </button>
        {beside}
      </div>
      {problem && <Alert>{problem}</Alert>}
    </form>
  );
}

/** It takes the focus to its first field, or else to its title. So a second Enter confirms nothing. */
export function Dialog({ title, close, children }: Parent & { title: string; close(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    const opener = document.activeElement;
    element?.showModal();
    (element?.querySelector<HTMLElement>("input, select, textarea") ?? element?.querySelector("h2"))?.focus();
    // Its yes must not lie where the press that opened it was.
    const { x, y, width, height } = element?.querySelector("[type=submit]")?.getBoundingClientRect() ?? new DOMRect();
    const isNear = (at: number, from: number, length: number) => from - SLIP_PX < at && at < from + length + SLIP_PX;
    element?.classList.toggle("mirrored", isNear(lastPress.x, x, width) && isNear(lastPress.y, y, height));
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={close}>
      <h2 id={id} tabIndex={-1}>
        {title}
      </h2>
      {children}
    </dialog>
  );
}

type QuestionProps = Pick<FormProps, "verb" | "look" | "run" | "beside" | "children"> & { title: string };

export function Question({ title, run, close, beside, ...form }: QuestionProps & { close(): void }) {
  const [isNew, setNew] = useState(true);
  const isOpen = useRef(true);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), SLIP_MS);
    return () => {
      isOpen.current = false;
      clearTimeout(timer);
    };
  }, []);
  const runAndClose = async () => {
    try {
      const said = await run();
      close();
      return said;
    } catch (error) {
      if (!isOpen.current) announceRefusal(messageOf(error));
      throw error;
    }
  };
  return (
    <Dialog title={title} close={close}>
      <Form
        {...form}
        run={runAndClose}
        isOff={isNew}
        beside={
          <>
            <Button label="Go back" press={close} />
            {beside}
          </>
        }
      />
    </Dialog>
  );
}

/** An action that can't be undone, or may run work twice. It first asks, and names what it will hit. */
export function Confirmed({ label, name, look, isOff, ...question }: ButtonProps & Omit<QuestionProps, "look">) {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <Button {...{ label, name, look, isOff }} press={() => setAsking(true)} />
      {isAsking && (
        <Question {...question} look={look === "danger" ? look : "primary"} close={() => setAsking(false)} />
      )}
    </>
  );
}
