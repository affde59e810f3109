// Reading /api/.

// Opened with the token, the page is given a key for /api/. The token then leaves the address, which may be shared.
const issued = document.querySelector("meta[name=session-key]").content;
if (issued) {
  const address = new URL(location);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  localStorage.setItem("session-key", issued);
}

export class Refusal extends Error {}

// While it is lost, what was last seen running may have ended.
export const connection = { lost: false };

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== "");
  const headers = { Authorization: `Bearer ${localStorage.getItem("session-key")}` };
  let response, body;
  try {
    response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, { headers });
    body = await response.json();
  } catch {
    if (response && !response.ok) throw new Refusal(`The monitor answered with status ${response.status}.`);
    connection.lost = true;
    throw new Refusal("The monitor has stopped. Run “thresher ui” to see running and past runs.");
  }
  connection.lost = response.status === 401; // another monitor has taken the port
  if (response.ok) return body;
  throw Object.assign(new Refusal(body.error), { status: response.status });
}
