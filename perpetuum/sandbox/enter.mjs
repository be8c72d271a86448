// node enter.mjs PLAN PROGRAM [ARGUMENT...]
//
// Run a program in the sandbox runtime. PLAN is JSON, made by policy.py. With no program, print a shell
// command that runs $PERPETUUM_SCRIPT in the same sandbox, but with no network, and so with no Node.
// The runtime's own command line will not do: it exits with 0 when its child is terminated.
const processes = process.getBuiltinModule("child_process");
const { appendFileSync, existsSync, mkdtempSync, readdirSync, rmSync, statSync } = process.getBuiltinModule("fs");
const { createRequire, enableCompileCache } = process.getBuiltinModule("module");
const { constants } = process.getBuiltinModule("os");
const { pathToFileURL } = process.getBuiltinModule("url");

// An `import` of http touches these, which loads a whole web client: a tenth of every command's delay.
for (const name of ["WebSocket", "CloseEvent", "MessageEvent"]) {
  Reflect.defineProperty(process.getBuiltinModule("http"), name, { value: undefined });
}

const FAILED = 125;
const [plan, ...command] = [JSON.parse(process.argv[2]), ...process.argv.slice(3)];
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const [asked, refused] = [new Set(), []];

// The runtime asks this about each host that the policy does not list.
async function ask({ host }) {
  const open = plan.learning && !/^[\d.]+$|:|(^|\.)localhost\.?$/i.test(host);
  if (!asked.has(host) && asked.size < 50) {
    asked.add(host);
    if (plan.log) appendFileSync(plan.log, `${host}\n`);
    // No line opens this machine's own loopback.
    if (!open && !/^(127\.0\.0\.1|::1|(.*\.)?localhost)$/i.test(host)) refused.push(host);
  }
  return open;
}

// The runtime starts `which` five times. Some systems lack it, and a busy one misses its limit of a second.
const { spawnSync } = processes;
processes.spawnSync = (program, ...rest) => {
  if (program !== "which") return spawnSync(program, ...rest);
  const [[name]] = rest;
  const places = name.includes("/") ? [name] : plan.path.split(":").map((folder) => `${folder}/${name}`);
  const found = places.find((path) => existsSync(path) && statSync(path).isFile() && statSync(path).mode & 0o111);
  return { status: found ? 0 : 1, stdout: found };
};

// Without its library for making certificates, which only `tlsTerminate` uses, and we never set that.
function load() {
  const require = createRequire(plan.runtime);
  const id = require.resolve("node-forge");
  require.cache[id] = { id, filename: id, loaded: true, exports: { pki: {}, asn1: { Class: {}, Type: {} } } };
  return import(pathToFileURL(plan.runtime));
}

// The runtime sleeps 100 ms for its proxy's socket, which takes five. So that one sleep ends when it is there.
async function promptly(folder, start) {
  const sleep = setTimeout;
  const isThere = () => readdirSync(folder).some((name) => name.startsWith("claude-http-"));
  const look = (wake, left) => (left && !isThere() ? sleep(look, 2, wake, left - 1) : sleep(wake, 0));
  globalThis.setTimeout = (wake, ms, ...rest) => (ms === 100 ? look(wake, 50) : sleep(wake, ms, ...rest));
  await start();
  globalThis.setTimeout = sleep;
}

try {
  const folder = process.cwd();
  const kept = Object.entries(process.env).filter(([name]) => new RegExp(plan.keep).test(name));
  // The runtime guards dotfiles where it starts, with placeholders that `git add -A` would trip over.
  // So it starts in a folder of its own, which also holds the socket of its proxy.
  const own = mkdtempSync(`${plan.temp}/net-`);
  process.on("exit", () => rmSync(own, { recursive: true, force: true }));
  process.chdir(own);
  Object.assign(process.env, { PATH: plan.path, TMPDIR: own });
  enableCompileCache(plan.compiled);
  const { SandboxManager } = await load();
  const files = plan.policy.filesystem;
  files.denyWrite = files.denyWrite.filter(({ path }) => existsSync(path)); // Or it would make a placeholder.
  if (!command.length) {
    console.log(await SandboxManager.wrapWithSandbox('eval "$PERPETUUM_SCRIPT"', undefined, plan.policy));
    process.exit(0);
  }
  files.allowRead.push({ path: own, literal: true });
  await promptly(own, () => SandboxManager.initialize(plan.policy, ask));
  const settings = Object.entries(plan.set).map(([name, value]) => `${name}=${value}`);
  // In a variable, since the runtime quotes its command three times over, and an argument has a limit.
  const script = `cd ${quote(folder)} && exec env -u PERPETUUM_SCRIPT ${[...settings, ...command].map(quote).join(" ")}`;
  const wrapped = await SandboxManager.wrapWithSandbox('/bin/sh -c "$PERPETUUM_SCRIPT"');
  const env = { ...Object.fromEntries(kept), PATH: plan.path, PERPETUUM_SCRIPT: script };
  const child = processes.spawn("/bin/sh", ["-c", `exec ${wrapped}`], { stdio: "inherit", env });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (status, signal) => {
    for (const host of refused) console.error(plan.refusal.replaceAll("HOST", host));
    SandboxManager.cleanupAfterCommand();
    process.exit(signal ? 128 + constants.signals[signal] : status);
  });
} catch (error) {
  console.error(`perpetuum: the sandbox cannot start, so nothing was run: ${error.message}`);
  process.exit(FAILED);
}
