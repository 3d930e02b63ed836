// Which controls to offer. The server decides what is allowed.

/** @import { Session, Snapshot } from "./types.js" */

/** @param {Session} session */
export const isOperator = (session) => session.role === "operator";

/** @param {Session} session */
export const mayStart = (session) => isOperator(session) || session.role === "agent";

/**
 * Whether the session may abort the mission and answer its questions.
 * @param {Session} session
 * @param {Snapshot} mission
 */
export const maySteer = (session, mission) =>
  isOperator(session) || (session.role === "agent" && mission.startedBy === session.name);
