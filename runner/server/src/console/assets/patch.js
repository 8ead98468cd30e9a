// Changes a part of the page to match new HTML. What is the same stays untouched, and so keeps its
// focus, selection, scroll position and typed text.

/**
 * @param {Element} target
 * @param {string} html Rendered and escaped by the runner.
 */
export function patch(target, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  patchChildren(target, template.content);
}

/**
 * Each child by its id, or else by its place among those of its kind that have none.
 * @param {Node} parent
 */
function childrenByKey(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const child of parent.childNodes) {
    const kind = child instanceof Element ? `${child.nodeName}#${child.id}` : child.nodeName;
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    children.set(`${kind} ${count}`, child);
  }
  return children;
}

/**
 * @param {Node} target
 * @param {Node} model
 */
function patchChildren(target, model) {
  const [present, wanted] = [childrenByKey(target), childrenByKey(model)];
  for (const [key, child] of present) if (!wanted.has(key)) child.remove();
  let next = target.firstChild;
  for (const [key, childModel] of wanted) {
    const child = present.get(key);
    if (!child) {
      target.insertBefore(childModel, next);
      continue;
    }
    if (child === next || isInUse(child)) {
      // Moving it would cost its focus, so those in its way move when their turn comes.
      next = child.nextSibling;
    } else {
      target.insertBefore(child, next);
    }
    patchNode(child, childModel);
  }
}

/** @param {Node} node */
function isInUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/**
 * @param {Node} target
 * @param {Node} model
 */
function patchNode(target, model) {
  if (target.isEqualNode(model)) return;
  if (!(target instanceof Element && model instanceof Element)) {
    target.nodeValue = model.nodeValue;
    return;
  }
  if (target instanceof HTMLInputElement && model instanceof HTMLInputElement) {
    const isTyping = target === document.activeElement && target.value !== target.defaultValue;
    if (!isTyping && target.defaultValue !== model.defaultValue) target.value = model.defaultValue;
  }
  for (const name of target.getAttributeNames()) {
    if (!model.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (target.getAttribute(name) !== value) target.setAttribute(name, value);
  }
  // A log is filled by a stream of its own.
  if (!target.hasAttribute("data-source")) patchChildren(target, model);
}
