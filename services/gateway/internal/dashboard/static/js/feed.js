// A feed keeps the answers for one page fresh. Only the page's main question is a long poll, since a browser has six
// connections to a host for all its tabs. The extras follow each answer, and the page does without one that fails.

import {ask} from './api.js';

const shortestGap = 250, longestGap = 3000, longestRetry = 8000;
// An answer that was held this long shows a fleet at rest.
const calm = 1000;
// For an answer that has no position to wait on.
const plainGap = 2000;

// nextGap is the pause before the next poll. It grows for as long as every poll finds news waiting.
export const nextGap = (gap, held) => held >= calm ? shortestGap : Math.min(Math.max(gap * 1.5, shortestGap), longestGap);

function pause(milliseconds, signal) {
  return new Promise(resolve => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal.addEventListener('abort', end);
  });
}

export class Feed {
  answer = null;
  // extras has the last answer by question, or null for one that has only failed.
  extras = {};
  // refusal says why the question has no answer, and lost why none comes now.
  refusal = null;
  lost = null;
  // heard is when the last answer came.
  heard = null;

  #source;
  #running = null;

  // source has token, identified(), question, query, extras(answer), changed() and unauthorized().
  constructor(source) {
    this.#source = source;
  }

  start() {
    if (this.#running) return;
    this.#running = new AbortController();
    this.#follow(this.#running.signal);
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
  }

  async #follow(signal) {
    const {token, identified, question, query, changed, unauthorized} = this.#source;
    const asking = new Set();
    let after, gap = 0;
    while (!signal.aborted) {
      const began = performance.now();
      const [answer, failure] = await ask(token, question, {...query, after}, signal).then(answer => [answer], failure => [null, failure]);
      await identified(); // What a page shows and asks next depends on the role.
      if (signal.aborted) return;
      if (failure?.status === 401) return unauthorized();
      after = answer?.position;
      if (answer) {
        gap = after ? nextGap(this.lost || this.refusal ? 0 : gap, performance.now() - began) : plainGap;
        Object.assign(this, {answer, refusal: null, lost: null, heard: new Date()});
      } else {
        gap = Math.min(Math.max(gap * 2, calm), longestRetry);
        Object.assign(this, failure.refused ? {answer: null, refusal: failure, lost: null, heard: new Date()} : {lost: failure});
      }
      if (answer) this.#askExtras(asking, signal);
      changed();
      await pause(gap, signal);
    }
  }

  #askExtras(asking, signal) {
    const {token, extras, changed} = this.#source;
    for (const [question, query] of Object.entries(extras(this.answer))) {
      if (!query) delete this.extras[question];
      if (!query || asking.has(question)) continue;
      asking.add(question);
      ask(token, question, query, signal).catch(() => null).then(answer => {
        if (signal.aborted) return;
        asking.delete(question);
        this.extras[question] = answer ?? this.extras[question] ?? null;
        changed();
      });
    }
  }
}
