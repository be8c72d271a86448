"""Chinese and Korean words that we recognise in what people and agents write.

Where nothing else is said, a value is alternatives for a regular expression.
"""

# Values in a settings file.
SYNONYMS = {"中文": "zh"}
YEAR, MONTH, DAY = "年", "月", "日"

# In the name of a copy that a sync tool or a file manager has made.
CONFLICT = "冲突|衝突"
COPY = "副本|拷贝"

# The desk.
REPLY_TO = "回答|回复|关于"
EMPTY_SECTION = "暂无。"  # what the earlier perpetuum put in one

# A person's answer.
YES = "是的?|对的?|好[的吧啊]?|行|可以|没问题|同意|批准|确认"
YES_BUT = "好是好|行是行|对是对|可以是可以|同意是同意"  # a "but" follows, even if it is not typed
LANDING = "通过|合并|合入|这项改动|吧|谢谢"  # beside a yes, or in its place, when a change waits for one
YES_KOREAN = "네|예|승인(?:합니다)?"
COURTESY = "我|没错|就这样|开始吧?|继续|谢谢|这个|计划"
NO = "不|不要|不用|否|取消"
ALWAYS = "始终|总是"  # before a rule, in the answer to its proposal
CHANGE = "修改|改"
TITLES = "目标|团队"  # of goal.md and team.md

# How an agent's report of a blocker may begin.
BLOCKED = "受阻"

# Plans and reviews.
AND = "和|与|及"
THROUGH = "至|到"
NUMERAL = "[一二三四五六七八九十]"
NONE = "无|没有|없음"
TASK = "任务|태스크|작업"
MILESTONE = "里程碑|阶段|단계"
CHECKPOINT = "检查点|체크포인트"
DEPENDS = "前置任务|依赖|의존성"
ABOUT_TASKS = "依赖|并行|风险"
AFTER = "依赖于?|需要|前置|等待|(?<!优)先(?:完成|做完?|合并)"  # the task that follows the word comes first
BEFORE = "先于|阻塞"
FIRST = "之后|完成后|以后"  # the task before the word comes first
NOT = "不|无"
ORDER = "依赖|顺序"
SIZE = "规模|大小|크기"
SMALL, MEDIUM, LARGE = "小", "中", "大"
ACCEPTANCE = "验收(?:标准|条件)?"
VERIFICATION = "验证(?:方式|方法)?"
CRITICAL = "严重|致命"
ISSUES = "问题"
UNVERIFIED = "(?:无法|未能?|没有?)(?:验证|测试)"
DEBT = "技术债务?|债务"
PRAISE = "优点"
RECAP = "总结|概述|结论"
