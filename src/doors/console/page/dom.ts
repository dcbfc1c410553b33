/** Makes and updates elements. A string only ever becomes a text node, so nothing that an agent wrote is parsed. */

export type Child = Node | string | false | undefined | Child[];

/** A function value is a listener for the event of that name. `key` identifies a list's element for `patch`. */
type Attributes = Record<string, string | boolean | undefined | ((event: Event) => void)>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") element.setAttribute(name === "key" ? "data-key" : name, value);
  }
  element.append(...nodesOf(children));
  return element;
}

export function nodesOf(child: Child): Node[] {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/**
 * Gives an element new content, but keeps the nodes that are still there, and so the focus, the selection and what is
 * unfolded. A form is left as the user has it until its key changes. Only forms may have listeners.
 */
export function patch(parent: Element, content: Child): void {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(content));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function patchChildren(parent: Element, fresh: Node[]): void {
  const old = new Map(identify([...parent.childNodes]));
  const nodes = identify(fresh).map(([identity, node]) => {
    const kept = old.get(identity);
    old.delete(identity);
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const gone of old.values()) parent.removeChild(gone);
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Identifies each node by its tag, its key, and how many such nodes come before it. */
function identify(nodes: Node[]): [string, Node][] {
  const counts = new Map<string, number>();
  return nodes.map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    return [`${count} ${kind}`, node];
  });
}

function update(kept: Node, fresh: Node): void {
  if (kept instanceof HTMLFormElement || kept.isEqualNode(fresh)) return;
  if (!(kept instanceof HTMLElement && fresh instanceof HTMLElement)) {
    kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === kept.getAttribute(name)) continue;
    if (value === null) kept.removeAttribute(name);
    // The Content-Security-Policy forbids a style attribute, but allows setting styles through the CSSOM.
    else if (name === "style") kept.style.cssText = value;
    else kept.setAttribute(name, value);
  }
  patchChildren(kept, [...fresh.childNodes]);
}
