import {repaint} from './dom.js';
import {forBrowser} from './storage.js';

const system = matchMedia('(prefers-color-scheme: dark)');
system.addEventListener('change', repaint);

const systemTheme = () => system.matches ? 'dark' : 'light';

export const otherTheme = () => (document.documentElement.dataset.theme || systemTheme()) === 'dark' ? 'light' : 'dark';

// Choosing the system's theme goes back to following the system.
export function switchTheme() {
  const choice = otherTheme() === systemTheme() ? '' : otherTheme();
  document.documentElement.dataset.theme = choice;
  forBrowser.set('theme', choice);
  repaint();
}
