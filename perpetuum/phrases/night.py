"""Schedules, budgets, costs and what holds a run back."""

PHRASES = {
    "and": ("; and ", "；以及"),
    "list": (", ", "、"),
    "weekdays": (
        "Sunday Monday Tuesday Wednesday Thursday Friday Saturday",
        "周日 周一 周二 周三 周四 周五 周六",
    ),
    "days_through": ("{first} through {last}", "{first}至{last}"),
    "on_days": ("{words} on {days}", "{days}，{words}"),
    "at": ("At ", "在 "),
    "every_day_at": ("Every day at ", "每天 "),
    "every_night_at": ("Every night at ", "每晚 "),
    "every_night": ("Every night from {start} to {end}", "每晚 {start} 至 {end}"),
    "every_day": ("Every day from {start} to {end}", "每天 {start} 至 {end}"),
    "from_to": ("From {start} to {end}", "{start} 至 {end}"),
    "every_hour": ("Every hour from {start} to {end}", "{start} 至 {end}，每小时"),
    "every_hours": ("Every {count} hours from {start} to {end}", "{start} 至 {end}，每 {count} 小时"),
    "every_minutes": ("Every {count} minutes from {start} to {end}", "{start} 至 {end}，每 {count} 分钟"),
    "disabled": ("`enabled` is false in {file}", "{file} 中 `enabled` 为 false"),
    "paused": (
        "`perpetuum project resume {project}` ends the pause",
        "`perpetuum project resume {project}` 可恢复",
    ),
    "no_goal": ("the project has no goal; write one in {file}", "项目没有目标；请写在 {file}"),
    "red_base": (
        "its checks are red on the base; mend that, change them, or answer {question}",
        "检查在基准分支上不通过；请修好它、修改检查，或回答 {question}",
    ),
    "folder_gone": ("the folder {folder} is gone", "文件夹 {folder} 不见了"),
    "timers_stopped": (
        "the timers are stopped; `perpetuum start` starts them",
        "定时器已停止；`perpetuum start` 可启动",
    ),
    "limited": ("{client} has reached its usage limit", "{client} 已达到用量上限"),
    "quota": (
        "{client} has {left:g}% of its {span} quota left, and leave_quota is {least:g}%",
        "{client} 的 {span} 额度还剩 {left:g}%，而 leave_quota 为 {least:g}%",
    ),
    "backing_off": ("{count} runs in a row failed", "连续 {count} 次运行失败"),
    "resting": ("nothing to do last time, and nothing has changed", "上次无事可做，此后也没有变化"),
    "deferred": (
        "a run waits for a slot, as number {place} in line",
        "有一次运行在等空位，排在第 {place} 位",
    ),
    "max_runs_per_day": ("today's runs are spent", "今天的运行次数已用完"),
    "max_tokens_per_day": ("today's tokens are spent", "今天的 token 已用完"),
    "max_cost_per_day": ("today's cost budget is spent", "今天的费用预算已用完"),
    "runs_will_be_spent": ("max_runs_per_day is {most}", "max_runs_per_day 为 {most}"),
    "zero": ("{setting} is 0, which allows no run", "{setting} 为 0，不允许任何运行"),
    "shared": ("over all projects, {words}", "所有项目合计，{words}"),
    "unpriced": (
        "max_cost_per_day needs a price for {models}, under `prices` in activation.yaml",
        "max_cost_per_day 需要 {models} 的价格，请写在 activation.yaml 的 `prices` 下",
    ),
    "price": (
        "No price is known for {models}, so max_cost_per_day cannot be kept, and runs close.",
        "不知道 {models} 的价格，无法遵守 max_cost_per_day，因此运行会被关闭。",
    ),
    "price_fix": (
        "In {file}, give US dollars for a million tokens, as in "
        "`prices: {{{model}: {{input: N, cache_read: N, cache_write: N, output: N}}}}`.",
        "请在 {file} 中写明每百万 token 的美元价格，例如 "
        "`prices: {{{model}: {{input: N, cache_read: N, cache_write: N, output: N}}}}`。",
    ),
    "overruns": (
        "{count} runs in a row have ended over budget on {story}.",
        "{story} 已连续 {count} 次因超出预算而中止。",
    ),
    "overruns_unclaimed": (
        "{count} runs in a row have ended over budget before they took a Story.",
        "已连续 {count} 次运行在领取 Story 之前就超出预算。",
    ),
    "overruns_fix": (
        "Raise the budget, or split or cancel the Story. See `perpetuum usage {project} --by story`.",
        "请提高预算，或拆分、取消该 Story。`perpetuum usage {project} --by story` 可查看其费用。",
    ),
    "cost_floor": ("over {known}", "超过 {known}"),
    "cost_unknown": ("unknown", "未知"),
    "keeper_died": ("its keeper died", "它的 keeper 已终止"),
}
