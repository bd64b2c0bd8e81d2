// meta_agent_ros adapter for OpenCode. `meta-agent host upgrade opencode` rewrites this file.
import { execFile } from "node:child_process";

const SETTINGS = null;
const TIMEOUT_MS = 20000;
const MAX_PROMPT = 4000;
const MAX_CALLS = 1000;

export const MetaAgentRos = async ({ directory }) => {
  const tasks = new Map();
  const subSessions = new Set(); // their prompts are a model's words, so they leave no record
  const unfinished = new Set();

  // A failure here must not end the user's session; `host doctor` finds its cause.
  const tell = (kind, session, fields) => {
    const [program, ...options] = SETTINGS.command;
    const event = { host: "opencode", kind, session, workspace: directory, policy: SETTINGS.policy };
    const told = new Promise((resolve) => {
      const child = execFile(program, options, { timeout: TIMEOUT_MS }, (error, output) =>
        resolve(error ? "{}" : output),
      );
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ ...event, ...fields }));
    })
      .then(JSON.parse)
      .catch(() => ({}));
    unfinished.add(told);
    return told.finally(() => unfinished.delete(told));
  };

  const end = (session, fields) => {
    const task = tasks.get(session);
    if (!task) return;
    tasks.delete(session);
    return tell("task_end", session, { prompt: task.prompt, calls: task.calls, ...fields });
  };

  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (subSessions.has(sessionID) || !typed.length) return;
      await end(sessionID);
      const text = typed.map((part) => part.text).join("\n");
      const prompt = text.slice(0, MAX_PROMPT).toWellFormed();
      const packet = await tell("task_start", sessionID, { prompt });
      tasks.set(sessionID, { prompt, packet: packet.text, calls: [] });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const packet = tasks.get(sessionID)?.packet;
      if (packet) system.push(packet);
    },
    "tool.execute.after": async ({ sessionID, tool }) => {
      const calls = tasks.get(sessionID)?.calls;
      if (calls && calls.length < MAX_CALLS) calls.push([tool, "ok"]);
    },
    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      const packet = await tell("compaction", sessionID, { prompt: tasks.get(sessionID)?.prompt });
      if (packet.text) context.push(packet.text);
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID, info, error } = properties ?? {};
      if (type === "session.created" && info.parentID) subSessions.add(info.id);
      if (type === "session.compacted") await tell("event", sessionID, { detail: type });
      if (type === "session.error") await end(sessionID, { outcome: "failure", detail: error?.name });
      if (type === "session.idle") await end(sessionID);
    },
    dispose: async () => {
      await Promise.all([...[...tasks.keys()].map((session) => end(session)), ...unfinished]);
    },
  };
};
