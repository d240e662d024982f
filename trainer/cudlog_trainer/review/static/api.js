// Requests to the local server. Each carries the token of the page's own URL.

const token = new URLSearchParams(location.search).get("token");

async function request(path, options = {}) {
  let response;
  try {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    response = await fetch(`/api/${path}`, { ...options, headers });
  } catch {
    throw new Error("The server does not answer. Run `cudlog review` again, and open its URL.");
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server failed with status ${response.status}.`);
}

export function formatQuery(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
}

export async function getJson(path, parameters = {}) {
  return (await request(`${path}?${formatQuery(parameters)}`)).json();
}

export async function getBytes(path, parameters) {
  return (await request(`${path}?${formatQuery(parameters)}`)).arrayBuffer();
}

/** Every change is sent with the name in the page's header. */
export async function postJson(path, body = {}) {
  const author = document.getElementById("author").value.trim();
  const options = { method: "POST", body: JSON.stringify({ ...body, author }) };
  return (await request(path, options)).json();
}
