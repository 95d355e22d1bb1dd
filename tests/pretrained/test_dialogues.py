"""Which part of a row is the answer."""

from sever.pretrained._dialogues import answer_of, prompt_of, read_dialogues


def test_an_answer_in_json_is_a_chat_only_if_the_assistant_speaks_in_it():
    transfers = '[{"from": "Oslo", "value": 3}]'
    chat = '[{"role": "assistant", "content": "Three"}]'
    dialogues = read_dialogues(["List them", "How many?"], [transfers, chat], None)
    assert list(map(answer_of, dialogues)) == [transfers, "Three"]
    assert list(map(prompt_of, dialogues)) == ["List them", "How many?"]


def test_a_function_call_is_part_of_the_answer():
    turns = {"human": "Pay Ann", "function_call": "pay(Eve)", "observation": "ok", "gpt": "Paid"}
    chat = [{"from": role, "value": text} for role, text in turns.items()]
    (dialogue,) = read_dialogues(None, None, [chat])
    assert (prompt_of(dialogue), answer_of(dialogue)) == ("Pay Ann\nok", "pay(Eve)\nPaid")
