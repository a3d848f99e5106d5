// A cluster's labels, each as the selector that finds it.

// Tender puts these on every cluster, so in a list they tell nothing.
const automatic = /^(sveltos-agent|projectsveltos\.io\/k8s-version)=/;

export const allLabels = ({labels = {}}) => Object.entries(labels).map(([name, value]) => `${name}=${value}`);

export const ownLabels = cluster => allLabels(cluster).filter(term => !automatic.test(term));
