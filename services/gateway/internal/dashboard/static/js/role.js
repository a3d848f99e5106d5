// A tenant sees only its share of the fleet, so the pages leave out what it may not ask or do.

import {session} from './session.js';

export const isTenant = () => session.identity?.role === 'tenant';
