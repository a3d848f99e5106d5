import {h} from './dom.js';

export const number = n => n.toLocaleString('en');

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export const joined = (items, separator = ', ') => items.filter(Boolean).map((item, i) => [i > 0 && separator, item]);

const spans = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];

export function relative(time, now) {
  const seconds = Math.round((now - time) / 1000), size = Math.abs(seconds);
  if (size < 1 || seconds > 0 && seconds < 60) return 'just now';
  const [length, unit] = spans.find(([length]) => size >= length);
  const span = `${Math.floor(size / length)} ${unit}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

export function when(time) {
  return time && h('time', {datetime: time, title: time}, relative(new Date(time), new Date()));
}

// shellLine quotes each word that a POSIX shell would not take as it is.
export function shellLine(words) {
  return words.filter(Boolean).map(String).map(word => /^[\w@%+:,./-][\w@%+:,./=-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`).join(' ');
}
