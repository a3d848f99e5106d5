// Pages describe themselves with h, and patch makes the document agree. It keeps every node that it can, and with it the
// focus, the selection and the scroll position. A string only ever becomes a text node or an attribute's value.

const svgSpace = 'http://www.w3.org/2000/svg';
const svgTags = new Set(['svg', 'g', 'path', 'rect', 'text', 'title']);

// Control characters and overrides of direction would let a message pass for something that it is not.
const deceptive = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const legible = text => text.replace(deceptive, c => '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));

// h('a.button', {href}, 'text') describes an element. The attributes may be left out, and so are children that are
// false, null, undefined or ''. The attribute key tells the items of a list apart.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const first = children[0];
  const attributes = first?.constructor === Object && !first.tag ? children.shift() : {};
  if (attributes.class) classes.push(attributes.class);
  if (classes.length) attributes.class = classes.join(' ');
  return {tag, attributes, children};
}

// A child is known by its place before the gaps close, so one that comes or goes does not disturb its siblings.
function flatten(children, prefix, flat) {
  children.forEach((child, i) => {
    if (Array.isArray(child)) flatten(child, `${prefix}${i}.`, flat);
    else if (child?.tag) flat.push([`${prefix}${child.tag}:${child.attributes.key ?? i}`, child]);
    else if (child || child === 0) flat.push([`${prefix}${i}`, legible(String(child))]);
  });
  return flat;
}

const drawn = Symbol('drawn');

export function patch(parent, children, inSVG = false) {
  const before = parent[drawn]?.nodes, nodes = new Map(), wanted = [];
  for (let [key, child] of flatten(children, '', [])) {
    while (nodes.has(key)) key += '+';
    const svg = inSVG || svgTags.has(child.tag);
    const node = before?.get(key) ?? create(child, svg);
    nodes.set(key, node);
    wanted.push([node, child, svg]);
  }
  before?.forEach((node, key) => nodes.has(key) || node.remove());
  let next = parent.firstChild;
  for (const [node, child, svg] of wanted) {
    if (child.tag) update(node, child, svg);
    else if (node.data !== child) node.data = child;
    if (node === next) next = next.nextSibling;
    else place(parent, node, next);
  }
  (parent[drawn] ??= {}).nodes = nodes;
}

function create(child, svg) {
  if (!child.tag) return document.createTextNode(child);
  return svg ? document.createElementNS(svgSpace, child.tag) : document.createElement(child.tag);
}

function place(parent, node, next) {
  const focused = node.isConnected && node.contains(document.activeElement) && document.activeElement;
  parent.insertBefore(node, next);
  if (focused) focused.focus({preventScroll: true});
}

function update(element, description, svg) {
  if (element[drawn]?.description === description) return;
  const {attributes, children} = description;
  patch(element, children, svg); // First, since a select takes no value without its option.
  const before = element[drawn].description?.attributes ?? {};
  for (const name in before) if (!(name in attributes)) assign(element, name, undefined);
  for (const name in attributes) if (attributes[name] !== before[name]) assign(element, name, attributes[name]);
  element[drawn].description = description;
}

function assign(element, name, value) {
  if (name === 'key') return;
  if (name.startsWith('on')) element[name] = value;
  else if (name === 'value' && element.matches('input, select')) element.value = value ?? '';
  else if (name.startsWith('--')) element.style.setProperty(name, value ?? '');
  else if (value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : name === 'title' ? legible(value) : value);
}

let painter = () => {}, due = false;

export function paintWith(paint) {
  painter = paint;
}

// repaint draws the page again, once for all the calls of one task.
export function repaint() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    painter();
  });
}
