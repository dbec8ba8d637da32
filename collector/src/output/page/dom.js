// The only way that data reaches the document: as text nodes and attribute values, never as markup.
//
// Views describe what they want, and `render` changes only what differs, so focus, selection and scroll outlast an update.

/**
 * `key` tells siblings apart, `style` goes through the CSSOM, which the content security policy allows, and the rest
 * are attributes. One that is `undefined` is left out.
 * @typedef {{key?: string, style?: Record<string, string>, onclick?: () => void, [attribute: string]: unknown}} Props
 * @typedef {{tag: string, props: Props, children: Child[]}} Tag
 * @typedef {Tag | string | false | undefined} Child
 */

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const rendered = new WeakMap();

/** @type {(tag: string, props?: Props, ...children: (Child | Child[])[]) => Tag} */
export const h = (tag, props = {}, ...children) => ({ tag, props, children: children.flat() });

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/** Whether the focus or a selection is inside. @param {Node} node */
export function isInUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (selection?.type === "Range" && node.contains(selection.anchorNode));
}

/** Makes these the element's children. @param {Element} parent @param {Child[]} children */
export function render(parent, children) {
  const spare = new Map([...parent.childNodes].map((node) => [rendered.get(node)?.key ?? node, node]));
  const nodes = children.flatMap((child, place) => {
    if (!child) return [];
    const props = typeof child === "string" ? {} : child.props;
    const key = typeof child === "string" ? `${place}` : `${child.tag} ${props.key ?? place}`;
    const node = spare.get(key) ?? create(parent, child);
    spare.delete(key);
    if (typeof child === "string") {
      setText(/** @type {Text} */ (node), child);
    } else {
      const element = /** @type {HTMLElement} */ (node);
      setProps(element, rendered.get(node)?.props ?? {}, props);
      render(element, child.children);
    }
    rendered.set(node, { key, props });
    return [node];
  });
  for (const node of spare.values()) node.remove();
  arrange(parent, nodes);
}

/** @param {Element} parent @param {Tag | string} child @returns {ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode("");
  const isDrawn = child.tag === "svg" || parent instanceof SVGElement;
  return isDrawn
    ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
    : document.createElement(child.tag);
}

/** Replaces only the middle that differs, so a selection on either side stays. @param {Text} node @param {string} text */
function setText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shared = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shared && old[head] === text[head]) head++;
  while (head + tail < shared && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/** @param {HTMLElement} element @param {Props} old @param {Props} props */
function setProps(element, old, props) {
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (name === "key" || value === old[name]) continue;
    if (name === "onclick") element.onclick = props.onclick ?? null;
    else if (name === "style") setStyle(element, old.style, props.style);
    else if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
}

/** @param {HTMLElement} element @param {Props["style"]} old @param {Props["style"]} style */
function setStyle(element, old, style) {
  for (const name of Object.keys({ ...old, ...style })) element.style.setProperty(name, style?.[name] ?? null);
}

/** A node that moves loses focus and selection, so the others move around it. @param {Element} parent @param {ChildNode[]} nodes */
function arrange(parent, nodes) {
  if (nodes.every((node, place) => parent.childNodes[place] === node)) return;
  const fixed = nodes.find((node) => node.parentNode === parent && isInUse(node));
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node === fixed) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
