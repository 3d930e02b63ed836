// Requests to the server, with the token attached and refusals turned into errors.

import { currentToken } from "./token.js";

const REQUEST_DEADLINE_MS = 30_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when no answer arrived
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get isTransient() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

let unauthorized = () => {};

/** @param {() => void} listener */
export function onUnauthorized(listener) {
  unauthorized = listener;
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, "The server did not answer.");
}

/**
 * @typedef {{ method?: string, body?: string, headers?: Record<string, string>, signal?: AbortSignal }} Options
 * @param {string} path
 * @param {Options} options
 */
export async function send(path, options) {
  const token = currentToken();
  // Header values are bytes, so a token beyond ASCII goes as its UTF-8.
  const bearer = (/** @type {string} */ text) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(text))}`;
  const headers = { ...(token && { authorization: bearer(token) }), ...options.headers };
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  if (response.status === 401) unauthorized();
  throw new ApiError(response.status, refusal?.error ?? `The server answered ${response.status}.`);
}

/**
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<any>} the answer's JSON, in the shape that /openapi.json gives for the route
 */
async function call(path, options) {
  const response = await send(path, { ...options, signal: AbortSignal.timeout(REQUEST_DEADLINE_MS) });
  return response.status === 204 ? null : response.json().catch(unreachable);
}

/** @param {string} path */
export const get = (path) => call(path, {});

/** @param {string} path */
export const remove = (path) => call(path, { method: "DELETE" });

/**
 * @param {string} path
 * @param {object | string} body a string is JSON already, which keeps numbers as they were typed
 * @param {Record<string, string>} headers
 */
export function post(path, body = {}, headers = {}) {
  return call(path, { method: "POST", headers, body: typeof body === "string" ? body : JSON.stringify(body) });
}
