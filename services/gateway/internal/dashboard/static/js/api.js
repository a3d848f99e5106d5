// The gateway's routes. Their addresses are relative, so a proxy may serve Tender under a path.

const patience = 20_000;

export class Failure extends Error {
  // The status is 0 if no answer came.
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  // A refusal is about the question. Any other failure is about the way to the answer.
  get refused() {
    return [400, 403, 404, 414, 422, 431].includes(this.status);
  }
}

export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().filter(Boolean).map(value => [name, value]));
  return pairs.length ? '?' + new URLSearchParams(pairs).toString().replaceAll('%2F', '/') : '';
}

export const ask = (token, question, query = {}, signal = undefined) => request(`api/v1/${question}${queryString(query)}`, {token, signal});

export const post = (path, body, token = undefined) => request(path, {token, method: 'POST', body: JSON.stringify(body)});

export async function request(path, {token, signal, method, body: sent} = {}) {
  let response;
  try {
    response = await fetch(path, {
      method,
      body: sent,
      headers: token ? {Authorization: `Bearer ${token}`} : {},
      cache: 'no-store',
      signal: AbortSignal.any([AbortSignal.timeout(patience), signal].filter(Boolean)),
    });
    if (response.ok) return await response.json();
  } catch {
    throw new Failure(0, 'the gateway does not answer');
  }
  const body = await response.json().catch(() => null);
  throw new Failure(response.status, body?.message ?? `the answer has the status ${response.status}`);
}
