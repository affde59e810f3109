// What the reader has chosen lives in the address, so that a reload, Back and a shared link all keep it.

export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? "";

// A whole number from the address, or null.
export const chosenNumber = (name) => (/^\d{1,15}$/.test(chosen(name)) ? Number(chosen(name)) : null);

// Choices that go with every later one. A page that follows a run puts its job here, which pins it.
export const implied = {};

// The address with these choices changed. Null and "" remove one.
export function addressWith(choices) {
  const address = new URL(location);
  for (const [name, value] of Object.entries({ ...implied, ...choices })) {
    if (value === null || value === "") address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  return address.href;
}

export function choose(choices, { replace = false } = {}) {
  const address = addressWith(choices);
  if (address === location.href) return;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

// The attributes of a link that makes choices without leaving the page, unless it is opened in another tab.
export function choosing(choices, then = () => {}) {
  const onClick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(choices);
    then();
  };
  return { href: addressWith(choices), onClick };
}

export const jobLink = (id) => `/jobs/${encodeURIComponent(id)}`;
export const runLink = (run) => `/runs/${encodeURIComponent(run)}`;
