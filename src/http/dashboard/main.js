// Finds out who is looking, and shows the page that the address names.

import { ApiError, get, onUnauthorized } from "./api/client.js";
import { backOff } from "./api/stream.js";
import { showList } from "./list/page.js";
import { showMission } from "./mission/page.js";
import { showAccount, showConnection, showProblem, showThemeSwitch } from "./ui/shell.js";
import { showSignIn } from "./ui/sign-in.js";

/** @import { Session } from "./api/types.js" */

/** @returns {Promise<Session>} */
async function openSession() {
  for (let failures = 0; ; failures++) {
    try {
      return await get("/api/session");
    } catch (error) {
      if (!(error instanceof ApiError && error.isTransient)) throw error;
      showConnection("reconnecting");
      await backOff(failures);
    }
  }
}

const leaving = new AbortController();
showThemeSwitch();
onUnauthorized(() => {
  if (!leaving.signal.aborted) showSignIn();
  leaving.abort();
});

try {
  const session = await openSession();
  const missionId = location.pathname.match(/^\/mission\/([^/]+)/)?.[1];
  showAccount(session);
  await (missionId ? showMission(missionId, session, leaving.signal) : showList(session, leaving.signal));
} catch (error) {
  if (!leaving.signal.aborted) showProblem(error);
  leaving.abort();
}
