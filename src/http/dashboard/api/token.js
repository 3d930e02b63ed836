// Where the access token is kept: a share link's in the address, a person's in the browser's storage.

const KEY = "missions.token";

export const shareToken = new URLSearchParams(location.search).get("token");

export const currentToken = () => shareToken ?? sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/**
 * @param {string} token
 * @param {boolean} beyondThisTab
 */
export function keepToken(token, beyondThisTab) {
  forgetToken();
  (beyondThisTab ? localStorage : sessionStorage).setItem(KEY, token);
}

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}
