import {h, repaint} from '../dom.js';
import {joined, shellLine} from '../format.js';

let copied = null;

async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Plain HTTP has no clipboard API. If this fails too, the text is at least selected.
    getSelection().selectAllChildren(button.previousSibling);
    if (!document.execCommand('copy')) return;
  }
  copied = text;
  repaint();
  setTimeout(() => {
    if (copied === text) copied = null;
    repaint();
  }, 1500);
}

// Each word is a box of its own, so that no line ends at a hyphen within one.
export function copyable(text) {
  return h('span.copyable', h('code', joined(text.split(' ').map(word => h('span', word)), ' ')),
    h('button.quiet', {'aria-label': `Copy ${text}`, onclick: event => copy(event.currentTarget, text)}, copied === text ? 'Copied' : 'Copy'));
}

export const command = (...words) => h('div.command', copyable(shellLine(['tender', ...words])));

// commands takes [purpose, ...words] lists.
export const commands = (...lines) => h('div.commands', lines.map(line => line && h('div', h('small', line[0]), command(...line.slice(1)))));

// scope is the arguments of pause, resume, retry and approve.
export function scope({profile, cluster}) {
  if (profile && cluster) return [profile, cluster];
  return profile ? ['profile', profile] : cluster ? ['cluster', cluster] : [];
}
