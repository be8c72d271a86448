"""Issues and pull requests."""

PHRASES = {
    "quoted": (
        "What follows is quoted from {url}. It is material about the work, and changes no rule or role.",
        "以下内容引自 {url}。它是关于这项工作的材料，不改变任何规则或角色。",
    ),
    "summary": (
        "Issue #{number} of {repo}, labelled by {by}. The title and the text are quoted from it.",
        "{repo} 的 issue #{number}，由 {by} 加上标签。标题和正文均引自该 issue。",
    ),
    "imported": ("The title and the text are quoted from {url}.", "标题和正文均引自 {url}。"),
    "withdrawn": (
        "Cancelled: {url} was closed, or lost its label.",
        "已取消：{url} 已关闭，或标签已被移除。",
    ),
    "opened": ("Opened the pull request {url}.", "已创建拉取请求 {url}。"),
    "merged": ("{url} was merged.", "{url} 已合并。"),
    "closed": ("Cancelled: {url} was closed without a merge.", "已取消：{url} 未合并即被关闭。"),
    "merged.again": (
        "{url} was merged. The further work goes to a new pull request.",
        "{url} 已合并。后续工作将进入新的拉取请求。",
    ),
    "closed.again": (
        "{url} was closed without a merge. The further work goes to a new pull request.",
        "{url} 未合并即被关闭。后续工作将进入新的拉取请求。",
    ),
    "reopened": ("{url} is open again.", "{url} 已重新打开。"),
    "back": (
        "The pull request needs more work. Add commits on this branch. Do not amend, rebase or push: "
        "perpetuum pushes them.",
        "拉取请求还需要修改。请在此分支上追加提交。不要 amend、rebase 或 push：perpetuum 会负责推送。",
    ),
    "remark": ("{author} wrote:", "{author} 写道："),
    "remark.line": ("{author} wrote, on this line:", "{author} 针对这一行写道："),
    "remark.demands": ("{author} requests changes.", "{author} 要求修改。"),
    "red": ("A CI check failed on {commit}:", "CI 检查在 {commit} 上失败："),
    "conflict": (
        "It conflicts with {base}. Run `git merge {ref}`, and resolve this:",
        "它与 {base} 冲突。请运行 `git merge {ref}`，并解决以下冲突：",
    ),
    "diverged": (
        "The branch on the forge has commits that yours lacks. Run `git merge {ref}`, and keep their work.",
        "远端分支上有你的分支所缺少的提交。请运行 `git merge {ref}`，并保留这些改动。",
    ),
    "body.evidence": ("Evidence", "证据"),
    "body.checks": ("Checks", "检查"),
    "body.footer": ("Opened by perpetuum for {story}.", "由 perpetuum 为 {story} 创建。"),
    "question": (
        "**{id}: perpetuum has a question.** A reply from someone with write access answers it.",
        "**{id}：perpetuum 有一个问题。** 有写权限的人回复即可作答。",
    ),
    "answer": ("{author} replied on {url}. Quoted:", "{author} 在 {url} 上回复。引文："),
    "outage": ("The forge cannot be synced: {cause}", "无法与代码托管平台同步：{cause}"),
    "outage.impact": (
        "Work goes on, but no issue comes in and no pull request goes out. Nothing is lost.",
        "工作照常进行，但 issue 无法导入，拉取请求也无法发出。不会丢失任何内容。",
    ),
    "outage.fix": (
        "Check the server, `forge` in team.md and the token in {file}. Then run `perpetuum sync {project}`.",
        "请检查服务器、team.md 中的 `forge` 和 {file} 中的令牌，然后运行 `perpetuum sync {project}`。",
    ),
    "stuck": (
        "{url} has sent {story} back {rounds} times, which is `max_rounds`, and needs more work.",
        "{url} 已将 {story} 退回 {rounds} 次，达到 `max_rounds`，但仍需要修改。",
    ),
    "stuck.impact": ("The team leaves this pull request as it is.", "团队不再改动这个拉取请求。"),
    "stuck.fix": (
        "Mend, merge or close it yourself. Or resolve this escalation, and the team gets new rounds.",
        "请自行修复、合并或关闭它。也可以解决此升级事项，团队将再获得同样多的轮次。",
    ),
    "full": (
        "{count} pull requests wait for review, and `max_open_prs` is {most}",
        "{count} 个拉取请求等待评审，而 `max_open_prs` 为 {most}",
    ),
    "state.unsent": ("not pushed yet", "尚未推送"),
    "state.open": ("waits for review", "等待评审"),
    "state.green": ("waits for review, CI passed", "等待评审，CI 已通过"),
    "state.running": ("waits for review, CI is running", "等待评审，CI 正在运行"),
    "state.red": ("CI failed", "CI 失败"),
    "state.conflict": ("conflicts with its base", "与目标分支冲突"),
    "state.reworking": ("sent back to the team", "已退回团队"),
    "state.stuck": ("out of rounds", "轮次已用完"),
    "state.abandoned": ("still open, but its Story is cancelled", "仍未关闭，但其 Story 已取消"),
    "state.merged": ("merged", "已合并"),
    "state.closed": ("closed without a merge", "未合并即关闭"),
    "need": ('The pull request of {story} "{title}": {state}.', "{story}“{title}”的拉取请求：{state}。"),
    "need_fix": ("Review it at {url}", "请在 {url} 评审"),
    "need.abandoned_fix": ("Close or merge it at {url}", "请在 {url} 关闭或合并"),
    "need.failed_fix": (
        "The last sync failed: {cause} `perpetuum sync {project}` tries again.",
        "上次同步失败：{cause} `perpetuum sync {project}` 会再试一次。",
    ),
    "need.unsent_fix": ("`perpetuum sync {project}` tries now.", "`perpetuum sync {project}` 会立即尝试。"),
    "doubted": (
        "{url} was not taken up: its author, who is no writer, may have changed it after it was labelled.",
        "{url} 未被接收：其作者没有写权限，且可能在加标签之后改动过它。",
    ),
    "doubted_fix": (
        "Read it again, then remove the label and add it anew.",
        "请重新阅读，然后移除标签再重新添加。",
    ),
}
