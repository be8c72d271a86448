"""What the keeper itself writes to the human, in the project's language."""

PHRASES = {
    "saved": (
        "The user's uncommitted files were saved as {ref}. Agents must leave them:\n{files}",
        "用户未提交的文件已保存为 {ref}，agent 不得改动：\n{files}",
    ),
    "saved.again": ("Uncommitted files were saved as {ref}.", "未提交的文件已保存为 {ref}。"),
    "rejected": ("Rejected, round {round}: {reason}", "第 {round} 轮未通过：{reason}"),
    "checked": ("Checks: {checks}", "检查：{checks}"),
    "unchecked": ("Judged, no checks.", "仅经评判，没有检查。"),
    "merged": ("Merged into {target}.", "已合并到 {target}。"),
    "branch": ("The work is on the branch {branch}, for you to merge.", "成果在分支 {branch} 上，等你合并。"),
    "reverted": (
        "The file was edited to `status: {status}` during the run, and that was undone. Only the Validator "
        "and green checks, or the human by command or board, settle a running Story.",
        "运行期间文件被改成了 `status: {status}`，已撤销。只有 Validator 加上通过的检查，"
        "或用户通过命令或看板，才能了结正在运行的 Story。",
    ),
    "closed": (
        "Run {run} closed early ({outcome}): {summary}",
        "运行 {run} 提前结束（{outcome}）：{summary}",
    ),
    "brief": ("Last brief to {name}: {text}", "给 {name} 的最后一份任务说明：{text}"),
    "report": ("Last report of {name}: {text}", "{name} 的最后一份汇报：{text}"),
    "whole": ("The whole record: {path}", "完整记录：{path}"),
    "rounds.background": (
        "{story} “{title}” was rejected {rounds} times, which is the team's max_rounds.",
        "{story}「{title}」已被驳回 {rounds} 次，达到了团队的 max_rounds。",
    ),
    "waits.impact": (
        "The Story waits, and its work is kept. Other Stories go on.",
        "该 Story 转为等待，已有的工作都保留。其他 Story 照常进行。",
    ),
    "rounds.recommendation": (
        "If the last rejection is fair, suggest another approach. If not, narrow the acceptance criteria.",
        "如果最后一次驳回合理，请建议另一种做法；否则请收窄验收标准。",
    ),
    "rounds.decision": (
        "Should {story} go on, and with what change? Or cancel it.",
        "{story} 是否继续，要做什么调整？也可以取消它。",
    ),
    "rounds.resume": (
        "Read the human's answer and the last rejection, then brief a new Executor.",
        "先读用户的回答和最后一次驳回的理由，再向新的 Executor 说明任务。",
    ),
    "obstacle.background": (
        "{story} “{title}” was accepted, but could not be checked or merged.",
        "{story}「{title}」已通过评判，但无法检查或合并。",
    ),
    "obstacle.recommendation": (
        "Do as the evidence says. Agents leave your own checkout alone.",
        "请按证据中的说明处理。agent 不会改动你自己的检出目录。",
    ),
    "obstacle.decision": (
        "Clear the way for {story}, then resolve this escalation.",
        "请为 {story} 排除障碍，然后把本条标为已解决。",
    ),
    "obstacle.resume": (
        "The work is finished and was accepted. Start a Validator; an Executor is needed only if it rejects.",
        "工作已完成并通过评判。直接启动 Validator；只有被驳回时才需要 Executor。",
    ),
    "trouble.impact": (
        "No Story of {project} advances until this is fixed. No work is lost, and no Story is to blame.",
        "问题解决之前，{project} 的 Story 都无法推进。没有工作丢失，也不是 Story 的问题。",
    ),
    "trouble.evidence": ("See `perpetuum logs {project}`.", "见 `perpetuum logs {project}`。"),
    "trouble.decision": (
        "Fix it, then resolve this escalation: {problem}",
        "请排除故障，然后把本条标为已解决：{problem}",
    ),
    "failures.problem": (
        "{count} runs in a row have failed. Launches now back off, six hours at most.",
        "连续 {count} 次运行失败。之后的启动将逐步推迟，最长六小时。",
    ),
    "failures.fix": (
        "Read `perpetuum logs {project}` and the last screens under {path}, and run `perpetuum doctor`.",
        "请查看 `perpetuum logs {project}` 和 {path} 下的最后屏幕，并运行 `perpetuum doctor`。",
    ),
    "recovered": ("A later run got past it.", "之后的运行已不再遇到这个问题。"),
}
