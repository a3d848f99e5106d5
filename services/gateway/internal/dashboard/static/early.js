// Modules run after the first paint, which would flash in the wrong theme.
try {
  document.documentElement.dataset.theme = localStorage.getItem('tender.theme') ?? '';
} catch {
  // Storage is forbidden, so the system's theme holds.
}
