// A browser may forbid storage. The dashboard then works, and forgets.

function shelf(area) {
  const attempt = use => {
    try {
      return use(window[area]);
    } catch {
      return null;
    }
  };
  return {
    get: name => attempt(storage => storage.getItem(`tender.${name}`)),
    set: (name, value) => attempt(storage => value ? storage.setItem(`tender.${name}`, value) : storage.removeItem(`tender.${name}`)),
  };
}

export const forTab = shelf('sessionStorage');
export const forBrowser = shelf('localStorage');
