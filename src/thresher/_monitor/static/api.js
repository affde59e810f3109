const INTERVAL = 700; // milliseconds

// Opened with the token, the page is given a key for /api/. The token then leaves the address, which may be shared.
const issued = document.querySelector("meta[name=session-key]").content;
if (issued) {
  const address = new URL(location);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  localStorage.setItem("session-key", issued);
}

class Refusal extends Error {}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== "");
  const headers = { Authorization: `Bearer ${localStorage.getItem("session-key")}` };
  const response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, { headers });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Refusal(isJson ? (await response.json()).error : await response.text());
}

// Runs `step`, and says at the top of the page if it fails. Gives what `step` did, or true if it failed.
export async function attempt(step) {
  const trouble = document.getElementById("trouble");
  try {
    const result = await step();
    trouble.hidden = true;
    return result;
  } catch (error) {
    const gone = error instanceof TypeError && /fetch|load failed/i.test(error.message);
    trouble.textContent = gone
      ? "The monitor has stopped, so this page is no longer live. Run “thresher ui” to see running and past jobs."
      : error.message;
    trouble.hidden = false;
    if (!gone && !(error instanceof Refusal)) reportError(error);
    return true;
  }
}

// Repeats `step` for as long as it returns true, while the page is in view.
export async function poll(step) {
  while (await attempt(step)) {
    do await new Promise((resolve) => setTimeout(resolve, INTERVAL));
    while (document.hidden);
  }
}
