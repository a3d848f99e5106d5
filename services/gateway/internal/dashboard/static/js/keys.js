// A key names an object as the API does: Kind/name or Kind/namespace/name.

export const nouns = new Map([
  ['SveltosCluster', 'cluster'], ['Cluster', 'cluster'], ['ClusterProfile', 'profile'], ['Profile', 'profile'], ['ClusterGroup', 'group'],
  ['ClusterPromotion', 'promotion'], ['FleetSync', 'fleetsync'],
]);

export const kindOf = key => key.split('/')[0];
export const nounOf = key => nouns.get(kindOf(key));
export const pathOf = key => key.slice(key.indexOf('/') + 1);

// spell is the short form, as the command line prints it.
export const spell = key => kindOf(key) === 'Profile' ? pathOf(key) : pathOf(key).replace(/^default\//, '');

export const unitName = unit => `${unit.feature}/${unit.name}`;
