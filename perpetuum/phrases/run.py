"""What the keeper itself writes to the human, in the project's language."""

PHRASES = {
    "saved": (
        "The user's uncommitted files were saved as {ref}. Agents must leave them:\n{files}",
        "用户未提交的文件已保存为 {ref}，agent 不得改动：\n{files}",
    ),
    "saved.again": ("Uncommitted files were saved as {ref}.", "未提交的文件已保存为 {ref}。"),
    "rejected": ("Rejected, round {round}: {reason}", "第 {round} 轮未通过：{reason}"),
    "kept": (
        "Something of yours was on no ref any more ({what}), and is kept as {ref}.",
        "你的一项内容已不在任何引用上（{what}），现保存为 {ref}。",
    ),
    "set_aside": (
        "What was left uncommitted is set aside as {ref}, and comes back when the Story resumes: {files}",
        "未提交的改动已暂存到 {ref}，Story 恢复时会放回：{files}",
    ),
    "returned": (
        "Your checkout was put back on {target}. What the agents had there is on {left}.",
        "你的检出目录已切回 {target}。agent 在那里的工作位于 {left}。",
    ),
    "restored": (
        "Uncommitted work of yours was removed during the run, and has been put back from {ref}: {files}",
        "你未提交的工作在运行期间被移除，已从 {ref} 恢复：{files}",
    ),
    "swept_in": (
        "The agents' commits took in files with uncommitted work of yours. Look before you push: {files}",
        "agent 的提交包含了你未提交的工作所在的文件，推送前请先查看：{files}",
    ),
    "checks_restored": (
        "Its checks were weakened by an edit of this file during a run, and have been put back. To change "
        "them, use `perpetuum story update --check` or the board.",
        "运行期间本文件中的检查被删改，已恢复。如需修改，请使用 `perpetuum story update --check` 或看板。",
    ),
    "red_base.background": (
        "A team check fails on {target} itself, without the work of {story} “{title}”, and two rounds have "
        "not mended it.",
        "即使没有 {story}「{title}」的改动，团队的检查在 {target} 上也不通过，两轮之后仍未修好。",
    ),
    "red_base.impact": (
        "No further Story starts until that branch or the checks change, or you answer.",
        "在该分支或检查发生变化、或你作出回答之前，不会再开始任何 Story。",
    ),
    "red_base.recommendation": (
        "Mend {target}, or narrow `checks` in team.md. If the check only lacks packages or ignored files, "
        "add `prepare` or `copy` there.",
        "请修好 {target}，或收窄 team.md 中的 `checks`。如果检查只是缺少依赖或被忽略的文件，请在其中添加 "
        "`prepare` 或 `copy`。",
    ),
    "red_base.decision": (
        "The checks are red on {target} too. Will you mend that, or should the agents go on trying?",
        "检查在 {target} 上同样不通过。由你来修，还是让 agent 继续尝试？",
    ),
    "red_base.resume": (
        "Read the human's answer, if any, and run the checks. If they pass, start a Validator.",
        "先读用户的回答（如果有），再运行检查。通过的话直接启动 Validator。",
    ),
    "red_base.changed": ("The base or the checks have changed.", "基准分支或检查已经改变。"),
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
    "blocked": ("Blocked", "受阻"),  # how an agent's report of a blocker may begin
    "recovered": ("A later run got past it.", "之后的运行已不再遇到这个问题。"),
}
