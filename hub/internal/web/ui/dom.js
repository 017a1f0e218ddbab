// Views describe their elements with h, and render makes the page match. Text
// only ever becomes a text node or an attribute's value, never markup.

const SVG = 'http://www.w3.org/2000/svg';

// Controls, and marks that hide text or reorder what stands beside it. A game could make "exit 137" read otherwise.
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const visible = (text) => String(text).replace(UNSEEN, '\ufffd');

export const byId = (id) => document.getElementById(id);

// h describes an element. Its name may carry classes, as in "p.quiet".
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const { style = {}, class: extra, ...rest } = attributes ?? {};
  return { tag, style, children, attributes: { ...rest, class: [...classes, extra].filter(Boolean).join(' ') || null } };
}

// render keeps the nodes that it can, so that focus, scrolling and selected text outlive an update.
export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child !== false && child != null && child !== '');
  wanted.forEach((child, i) => {
    let node = parent.childNodes[i];
    if (node?.nodeName.toLowerCase() !== (child.tag ?? '#text')) {
      const made = create(parent, child);
      if (node) node.replaceWith(made);
      else parent.append(made);
      node = made;
    }
    if (child.tag) update(node, child);
    else if (node.data !== visible(child)) node.data = visible(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode('');
  return document.createElementNS(tag === 'svg' ? SVG : parent.namespaceURI, tag);
}

const described = new WeakMap();

function update(element, now) {
  const before = described.get(element) ?? { attributes: {}, style: {} };
  described.set(element, now);
  for (const name in { ...before.attributes, ...now.attributes }) {
    const value = now.attributes[name];
    if (value == null) element.removeAttribute(name);
    else if (value !== before.attributes[name]) element.setAttribute(name, value);
  }
  for (const name in { ...before.style, ...now.style }) {
    if (now.style[name] !== before.style[name]) element.style.setProperty(name, now.style[name] ?? '');
  }
  render(element, now.children);
}

export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
