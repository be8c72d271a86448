"""The schedule, the goal and the team, and the documents that are only read."""

PHRASES = {
    "when_hint": ("Plain words or cron, one schedule a line.", "英文短语或 cron，每行一条。"),
    "limits": ("Budgets and limits", "预算与限制"),
    "no_limit": ("no limit", "不限"),
    "until": ("every tick is skipped until {time}", "直到{time}都会跳过"),
    "next_runs": ("Next runs", "接下来的运行"),
    "unsaved": ("Not saved yet", "尚未保存"),
    "will_run": ("Next run", "下次运行"),
    "held": ("Skipped", "将跳过"),
    "today": ("Today", "今天"),
    "runs_today": ("Runs today", "今日运行次数"),
    "schedule_saved": ("Saved: {schedule}.", "已保存：{schedule}。"),
    "paused": ("Paused. No new run starts until you resume.", "已暂停。恢复之前不会开始新的运行。"),
    "resumed": ("Resumed.", "已恢复。"),
    "saved": ("Saved {file}.", "已保存 {file}。"),
    "as_text": ("Edit {file} as text", "以文本方式编辑 {file}"),
    "no_goal": ("No goal yet.", "还没有目标。"),
    "edit_goal": ("Edit the goal", "编辑目标"),
    "folder": ("Folder", "文件夹"),
    "no_checks": ("none: Stories are only judged", "无：Story 只经评判"),
    "work": ("Where and how they work", "在哪里、怎样工作"),
    "models": ("Clients and models", "客户端与模型"),
    "own_client": (
        "A role with no client of its own gets `{client}`, from project.yaml.",
        "未单独指定客户端的角色使用 project.yaml 里的 `{client}`。",
    ),
    "each_role": ("For each role", "按角色设置"),
    "default": ("default", "默认"),
    "default_is": ("default: {value}", "默认：{value}"),
    "add_command": ("Add a command", "添加命令"),
    "may_fall_back": ("Checks may fall back to the working folder", "检查可退回到工作目录中运行"),
    "needs_nothing": ("A fresh checkout needs nothing", "全新检出无需任何准备"),
    "add_file": ("Add a file", "添加文件"),
    "allow": ("What confined agents may reach", "隔离中的 Agent 可以访问什么"),
    "allow_hint": (
        "With `confined`, agents and checks have the project and the toolchains. The rest of your home, your "
        "variables and the network are closed, but for these. `perpetuum doctor --checks` tries them.",
        "使用 `confined` 时，Agent 和检查只能使用项目本身和工具链。除下列内容外，主目录的其余部分、"
        "你的环境变量和网络都是封闭的。可用 `perpetuum doctor --checks` 试运行。",
    ),
    "add_host": ("Add a host", "添加主机"),
    "add_path": ("Add a file or folder", "添加文件或文件夹"),
    "add_variable": ("Add a name", "添加变量名"),
    "supervision_hint": (
        "With `full`, supervisors steer every step. With `lean` they start only when there is something to "
        "judge, which takes far fewer model requests.",
        "`full` 由主管指挥每一步。`lean` 只在需要判断时才启动主管，模型请求少得多。",
    ),
    "workspace_hint": (
        "`folder` works in your own folder. `merge` and `branch` give each Story a git worktree, "
        "and merge it or leave the branch to you. `pr` opens a pull request.",
        "`folder` 直接在你的文件夹里工作。`merge` 和 `branch` 为每个 Story 建一个 git worktree，"
        "完成后合并，或把分支留给你。`pr` 会创建拉取请求。",
    ),
    "no_history": (
        "Nothing yet. Each validated conclusion is added here, newest first.",
        "还没有记录。每条经过验证的结论都会写在这里，最新的在前。",
    ),
    "older": ("Older entries", "更早的记录"),
    "no_reports": (
        "No report yet. The Reporter writes one each day, and `perpetuum report` writes one now.",
        "还没有报告。汇报者每天写一份；执行 `perpetuum report` 可立即生成。",
    ),
    "no_report": ("{project} has no report {day}.", "{project} 没有 {day} 的报告。"),
}
