// node enter.mjs PLAN PROGRAM [ARGUMENT...]
//
// Run a program in the sandbox runtime. PLAN is JSON, made by policy.py. With no program, print a shell
// command that runs $PERPETUUM_SCRIPT in the same sandbox, but with no network, and so with no Node.
// The runtime's own command line will not do: it exits with 0 when its child is terminated.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire, enableCompileCache } from "node:module";
import { constants } from "node:os";
import { pathToFileURL } from "node:url";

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
    // No line of `allow.hosts` opens this machine's own loopback.
    if (!open && !/^(127\.0\.0\.1|::1|(.*\.)?localhost)$/i.test(host)) refused.push(host);
  }
  return open;
}

// The runtime gives `which` one second to find a program, and a busy machine can take longer.
async function patiently(step, tries = 4) {
  try {
    return await step();
  } catch (error) {
    if (tries === 1 || !/not found/.test(error.message)) throw error;
    return patiently(step, tries - 1);
  }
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
  const { SandboxManager } = await import(pathToFileURL(createRequire(import.meta.url).resolve(plan.runtime)));
  const wrap = (...words) => patiently(() => SandboxManager.wrapWithSandbox(...words));
  const files = plan.policy.filesystem;
  files.denyWrite = files.denyWrite.filter(({ path }) => existsSync(path)); // Or it would make a placeholder.
  if (!command.length) {
    console.log(await wrap('eval "$PERPETUUM_SCRIPT"', undefined, plan.policy));
    process.exit(0);
  }
  files.allowRead.push({ path: own, literal: true });
  await patiently(() => SandboxManager.initialize({ ...plan.policy, ...plan.programs }, ask));
  const settings = Object.entries(plan.set).map(([name, value]) => quote(`${name}=${value}`));
  // In a variable, since the runtime quotes its command three times over, and an argument has a limit.
  const script = [
    `cd ${quote(folder)} || exit`,
    `unset PERPETUUM_SCRIPT; export ${settings.join(" ")}`,
    `. ${quote(plan.startup)}`,
    `exec env ${command.map(quote).join(" ")}`,
  ].join("\n");
  const wrapped = await wrap('/bin/sh -c "$PERPETUUM_SCRIPT"');
  const env = { ...Object.fromEntries(kept), PATH: plan.path, PERPETUUM_SCRIPT: script };
  const child = spawn("/bin/sh", ["-c", `exec ${wrapped}`], { stdio: "inherit", env });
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
