import {h} from '../dom.js';
import {nounOf} from '../keys.js';
import {empty} from '../parts/basics.js';
import {linkTo} from '../route.js';

const home = () => h('a.button', {href: linkTo('')}, 'Go to the overview');

export const noSuchPage = () => h('section.card', empty('There is no such page', 'The link may have been cut short.', home()));

// refused shows why a question has no answer. The feed keeps asking, so an object that is made later appears.
export function refused({path}, {status, message}, filtered) {
  const near = nounOf(path) && message.match(/did you mean "(.+)"\?$/)?.[1];
  const onward = near ? h('a.button', {href: linkTo(`${path.split('/')[0]}/${near}`)}, `Go to ${near}`)
    : filtered ? h('a.button', {href: linkTo(path)}, 'Clear the filters') : home();
  return h('section.card.refused', {role: 'status'}, empty(status === 404 ? 'Not found' : filtered ? 'That filter cannot be used' : 'This page cannot be shown', message, onward));
}
