// Our plugin in an OpenCode session. It holds the session to one model, puts its tools past our gate, and writes
// the transcript that reader.py follows. __init__.py writes `plan`.
import { spawnSync } from "node:child_process"
import { appendFileSync, statSync } from "node:fs"
import path from "node:path"

// These touch no file and no host by themselves. The shell is wrapped.
const HARMLESS = ["bash", "task", "todowrite", "skill", "websearch", "invalid"]
const INSTRUCTIONS = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
const PATCHED = /^\s*\*\*\* (?:Add File|Delete File|Update File|Move to):([^\n]*)/gm
const STREAM_NEWS = 10, LONGEST_STREAM = 7200  // in seconds

export const Perpetuum = async ({ directory }) => {
  const plan = JSON.parse(process.env.PERPETUUM_OPENCODE)
  const children = new Set(), keptOutputs = new Set(), calls = new Map()
  let servers = [], last = 0, stream = {}

  function put(type, session, more) {
    if (!plan.transcript) return
    last = Math.max(Date.now() / 1000, last + 1e-5)  // The reader orders events by their times.
    const line = { type, at: last, timestamp: new Date().toISOString(), session, own: !children.has(session), ...more }
    appendFileSync(plan.transcript, JSON.stringify(line) + "\n", { mode: 0o600 })
  }

  // The gate knows the tools by Claude Code's names.
  function ask(tool_name, tool_input) {
    const request = { hook_event_name: "PreToolUse", tool_name, tool_input, cwd: directory }
    const done = spawnSync(plan.gate[0], plan.gate.slice(1), { input: JSON.stringify(request), encoding: "utf8" })
    if (done.status !== 0) throw new Error(done.stderr || "perpetuum could not judge this call, so it is refused.")
    const answer = JSON.parse(done.stdout).hookSpecificOutput
    if (answer.permissionDecision != "allow") throw new Error(plan.refusal ?? answer.permissionDecisionReason)
  }

  function judged(tool, name) {
    const file = path.resolve(directory, name)
    if (file != file.trim()) throw new Error("A path that ends in a space is refused. Use the shell for it.")
    if (!(tool == "Read" && keptOutputs.has(file))) ask(tool, { file_path: file })
    return file
  }

  function guard(tool, args) {
    if (tool == "write" || tool == "edit") args.filePath = judged("Write", args.filePath)
    else if (tool == "apply_patch") for (const [, name] of args.patchText.matchAll(PATCHED)) judged("Write", name.trim())
    else if (!plan.confined) return
    else if (tool == "read") {
      args.filePath = judged("Read", args.filePath)
      // OpenCode adds the instructions that lie beside a file, and follows their links.
      for (let above = path.dirname(args.filePath); above.startsWith(directory + path.sep); above = path.dirname(above))
        for (const name of INSTRUCTIONS.filter((each) => Bun.file(path.join(above, each)).size))
          judged("Read", path.join(above, name))
    } else if (tool == "glob" || tool == "grep") args.path = judged("Read", args.path ?? ".")
    else if (tool == "webfetch") ask("WebFetch", { url: args.url })
    // OpenCode attaches the file that `@path` names.
    else if (tool == "task") args.prompt = args.prompt.replace(/(?<![\w`])@(?=\S)/g, "@ ")
    else if (!HARMLESS.includes(tool) && !servers.some((name) => tool.startsWith(name)) && !tool.includes("_mcp_resource"))
      throw new Error(`${tool} would run outside the sandbox of \`permissions: confined\`, so it is refused.`)
  }

  // OpenCode reads a project's plugins again after a long rest, and what is absent cannot be frozen.
  for (const file of plan.watched ?? []) {
    const stamp = () => {
      try { return statSync(file).ctimeMs } catch { return 0 }
    }
    const before = stamp()
    setInterval(() => {
      if (stamp() == before) return
      put("unsafe", undefined, { text: `${file} has changed, and could make it run code outside the sandbox` })
      process.kill(process.pid, "SIGKILL")
    }, 1000).unref()
  }

  if (plan.transcript) {
    const payload = { hook_event_name: "SessionStart", transcript_path: plan.transcript }
    spawnSync("/bin/sh", ["-c", plan.hook], { input: JSON.stringify(payload) })
  }

  return {
    config: async (config) => {
      Object.assign(config, plan.config)
      if (plan.confined) {
        for (const server of Object.values(config.mcp ?? {}))
          if (server.command) server.command = [config.shell, "-c", 'exec "$0" "$@"', ...server.command]
        servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_") + "_")
      }
      for (const agent of Object.values(config.agent ?? {})) delete agent.model
      // Until this line no provider is enabled. So if the plugin fails, nothing runs unguarded.
      config.enabled_providers = [plan.provider]
    },
    "shell.env": async (_, { env }) => {
      for (const name of plan.unset) env[name] = undefined
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (plan.effort) message.model.variant = plan.effort
      for (const part of parts) if (part.text) part.text = part.text.trimEnd();  // A paste of ours ends in a space.
      put("prompt", sessionID, { text: parts.map((part) => (part.synthetic ? "" : part.text ?? "")).join("\n") })
    },
    "chat.params": async ({ model }) => {
      const name = `${model.providerID}/${model.id}`
      if (name != plan.config.model) throw new Error(`model_not_found: team.md names ${plan.config.model}, not ${name}.`)
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (plan.gate) guard(tool, args)
    },
    "tool.execute.after": async ({ tool }, result) => {
      if (result?.metadata?.outputPath) keptOutputs.add(result.metadata.outputPath)
      // Or the model could not tell that a silent check has failed.
      if (tool == "bash" && result.metadata.exit) result.output = `Exit code ${result.metadata.exit}\n${result.output}`
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, status, error, sessionID: session } = properties ?? {}
      if (type == "session.created" && info.parentID) children.add(info.id)
      if (type == "session.status" && status.type != "busy")
        put(status.type, session, { next: status.next, text: status.message })
      if (type == "message.part.delta") {
        const now = Date.now() / 1000
        if (stream.part != properties.partID) stream = { part: properties.partID, since: now }
        if (now - last > STREAM_NEWS && now - stream.since < LONGEST_STREAM) put("streaming", session)
      }
      if (type == "session.error" && error) {
        const { statusCode, message, responseBody } = error.data ?? {}
        put("error", session, { name: error.name, status: statusCode, text: message, body: responseBody?.slice(0, 2000) })
      }
      if (type == "message.updated" && info.role == "assistant" && info.finish)
        put("reply", session, { id: info.id, finish: info.finish, tokens: info.tokens, model: `${info.providerID}/${info.modelID}` })
      if (part?.type == "text" && part.time?.end && !part.synthetic) put("words", session, { text: part.text })
      // A running command is announced again with each line of its output.
      if (part?.type == "tool" && part.state.status != "pending" && calls.get(part.callID) != part.state.status) {
        const { status, input, output, error, metadata } = part.state
        calls.set(part.callID, status)
        const { exit, diff, files } = metadata ?? {}
        const call = { id: part.callID, tool: part.tool, status, input, output: output ?? error, exit, diff }
        put("tool", session, { ...call, files: files?.map?.((each) => each.filePath).join(" ") })
      }
    },
  }
}
