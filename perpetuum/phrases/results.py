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
    "change": (
        "Commit {commit} on {branch}: {files} files, +{insertions} -{deletions}.",
        "提交 {commit}（{branch}）：{files} 个文件，+{insertions} -{deletions}。",
    ),
    "change.one": (
        "Commit {commit} on {branch}: {files} file, +{insertions} -{deletions}.",
        "提交 {commit}（{branch}）：{files} 个文件，+{insertions} -{deletions}。",
    ),
    "nothing": ("It changed nothing in the repository.", "它没有改动仓库中的任何内容。"),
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
}
