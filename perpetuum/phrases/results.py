"""What a done Story changed, and how it was checked."""

PHRASES = {
    "checked": ("Checks: {checks}", "检查：{checks}"),
    "checked.place": (
        "Checked in place, not in a fresh checkout: {checks}",
        "原地检查，而非在全新的检出中：{checks}",
    ),
    "unchecked": ("Judged, no checks.", "仅经评判，没有检查。"),
    "merge": ("Merged into {branch}.", "已合并到 {branch}。"),
    "branch": ("The work is on the branch {branch}, for you to merge.", "成果在分支 {branch} 上，等你合并。"),
    "pr": ("The work is on {branch}, for a pull request.", "成果在 {branch} 上，将用于拉取请求。"),
    "change": (
        "Commit {commit} on {branch}: {files} files, +{insertions} -{deletions}.",
        "提交 {commit}（{branch}）：{files} 个文件，+{insertions} -{deletions}。",
    ),
    "change.one": (
        "Commit {commit} on {branch}: {files} file, +{insertions} -{deletions}.",
        "提交 {commit}（{branch}）：{files} 个文件，+{insertions} -{deletions}。",
    ),
    "nothing": ("It changed nothing in the repository.", "它没有改动仓库中的任何内容。"),
    "earlier": ("Earlier attempt: {change}", "较早的尝试：{change}"),
    "latest": ("Latest attempt: {change}", "最近的尝试：{change}"),
    "unmoved": ("Nothing has changed since you sent it back.", "你退回之后，它没有任何改动。"),
    "uncommitted": (
        "It committed nothing, and left these uncommitted: {files}",
        "它没有提交任何内容，留下了这些未提交的文件：{files}",
    ),
    "flaky": (
        "Flaky: `{command}` failed, then passed on the same commit.",
        "不稳定：`{command}` 先失败，在同一提交上重跑后通过。",
    ),
    "both": (
        "$ {command} (first run)\n{first}\n$ {command} (rerun)\n{second}",
        "$ {command}（第一次）\n{first}\n$ {command}（重跑）\n{second}",
    ),
    "touched": (
        "It touched tests or the checks' own files: {files}",
        "它改动了测试或检查自身的文件：{files}",
    ),
    "added": ("added", "新增"),
    "changed": ("changed", "修改"),
    "deleted": ("deleted", "删除"),
    "behind": (
        "It moved submodules that could not be updated in your checkout: {names}. Run `git submodule "
        "update`.",
        "它移动了子模块，但无法在你的检出目录中更新：{names}。请运行 `git submodule update`。",
    ),
    "reopened": ("The human reopened this Story:\n\n{text}", "人类重新打开了这个 Story：\n\n{text}"),
    "merged": (
        "The human merged {branch} into {target}: {commit}.",
        "人类已把 {branch} 合并到 {target}：{commit}。",
    ),
    "reverted": (
        "The human reverted this Story, by commit {commit} on {target}. Do not bring it back.",
        "人类已撤销这个 Story，提交为 {commit}（{target}）。不要再把它带回来。",
    ),
    "reverted.nothing": (
        "The human reverted this Story. None of it was on {target}. Do not bring it back.",
        "人类已撤销这个 Story。{target} 上没有它的任何改动。不要再把它带回来。",
    ),
    "reason": ("Reason: {text}", "原因：{text}"),
    "job.title": ("Take out {id}: {title}", "撤销 {id}：{title}"),
    "job.summary": (
        "The human wants all that {id} landed taken out, with later work kept and the checks green.",
        "人类要求撤销 {id} 合入的全部改动，同时保留之后的工作，并让检查通过。",
    ),
    "job.body": (
        "`perpetuum story diff {project} {id}` shows what to take out. Its commits: {commits}",
        "`perpetuum story diff {project} {id}` 会显示要撤销的内容。它的提交：{commits}",
    ),
    "job.criteria": (
        "- Nothing that {id} added or changed is left.\n- Later work is kept, and still works.",
        "- {id} 新增或修改的内容全部撤销。\n- 之后的工作得到保留，且仍然可用。",
    ),
    "job.noted": ("The human wants this taken out, by {id}.", "人类要求由 {id} 撤销这个 Story。"),
    "gap.unrecorded": (
        "No change is recorded for this Story: it was finished by hand, or by an earlier release.",
        "这个 Story 没有改动记录：它是手动完成的，或由较早的版本完成。",
    ),
    "gap.unstarted": ("No work on this Story is recorded.", "这个 Story 还没有任何工作记录。"),
    "gap.no_git": (
        "The project is not in a git repository, so its change is unknown.",
        "项目不在 git 仓库中，因此无法得知它的改动。",
    ),
    "gap.nothing": ("It has changed nothing in the repository.", "它没有改动仓库中的任何内容。"),
    "gap.lost": (
        "Commit {commits} no longer exists in the repository, so that part of the change cannot be shown.",
        "提交 {commits} 已不在仓库中，因此无法显示这部分改动。",
    ),
    "gap.uncommitted": ("This includes work that is not committed.", "其中包含尚未提交的工作。"),
    "gap.left": (
        "It committed nothing, and left these uncommitted: {files}",
        "它没有提交任何内容，留下了这些未提交的文件：{files}",
    ),
    "gap.reverted": ("This change has been reverted.", "这项改动已被撤销。"),
}
