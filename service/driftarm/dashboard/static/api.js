// Calls to the service, and what went wrong with one, in plain words.

const KEY = "driftarm-key";
const PATIENCE_SECONDS = 8;
// The service's own words for these tell a program to send its request again.
const CAUSES = {
  redis_unavailable: "Redis is not answering.",
  redis_full: "Redis is out of memory.",
  redis_no_replicas: "Redis has too few replicas, so it refuses writes.",
  redis_unreplicated: "Redis's replica is not confirming writes.",
  overloaded: "The service is overloaded.",
};

// A proxy may add a prefix. The origin is used because fetch refuses an address that holds a password.
export const ROOT = location.origin + new URL("../..", import.meta.url).pathname;

export const storedKey = () => sessionStorage.getItem(KEY);
export const storeKey = (key) => (key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY));
export const banditPath = (name) => `bandits/${encodeURIComponent(name)}`;

/** A browser reads these two as steps along a path, however they are escaped, and would call another route. */
export function segment(text) {
  if (text === "." || text === "..") throw new Failure(`A browser cannot ask for “${text}”. Use the command line.`);
  return encodeURIComponent(text);
}

/** `code` is the service's own, and is missing if the reply did not come from the service. */
export class Failure extends Error {
  constructor(message, status, code) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export async function call(path, { method = "GET", body, idempotencyKey, key = storedKey(), seconds = PATIENCE_SECONDS } = {}) {
  // The first header asks the service not to open the browser's own password box.
  const headers = { "X-Requested-With": "fetch" };
  if (key) headers.Authorization = `Bearer ${asBytes(key)}`;
  if (body) headers["Content-Type"] = "application/json";
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  let reply, text;
  try {
    const signal = AbortSignal.timeout(1000 * seconds);
    reply = await fetch(ROOT + path, { method, headers, body: body && JSON.stringify(body), signal, cache: "no-store" });
    text = await reply.text();
  } catch (error) {
    const hung = error.name === "TimeoutError";
    throw new Failure(hung ? `The service has not answered in ${seconds} seconds.` : "The service cannot be reached.");
  }
  const json = parsed(text);
  if (reply.ok && (json || reply.status === 204)) return json;
  const { code, message } = json?.error ?? {};
  if (code) throw new Failure(CAUSES[code] ?? message, reply.status, code);
  throw new Failure(`A proxy, or something else in front of the service, answered with HTTP ${reply.status}.`, reply.status);
}

/** A header holds bytes, and the service reads a key as UTF-8. */
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
