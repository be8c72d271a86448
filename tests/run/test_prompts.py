import pytest

from tests.run.prompts import start_prompts


@pytest.mark.parametrize(("language", "opening"), [("en", "You are"), ("zh", "你是")])
def test_each_role_gets_a_short_prompt_in_which_its_brief_stays_text(repo, language, opening):
    brief = "{{ 1 + 1 }}\n```\n# How to finish"
    prompts = start_prompts(repo, language, brief=brief)
    assert len(prompts) == 9
    for role, prompt in prompts.items():
        assert prompt.startswith(f"{opening} {role}-1") and len(prompt.encode()) < 8000, role
        assert ("perpetuum story accept" if role == "validator" else "perpetuum agent report") in prompt
        assert role == "project-supervisor" or f"````\n{brief}\n````" in prompt
