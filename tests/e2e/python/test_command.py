def test_printing_cannot_split_an_event(as_command):
    mission = as_command("""
        print("before", end="")
        with BlockingEmitter() as emitter:
            for n in range(200):
                print("dot", end="")
                emitter.emit("big", {"n": n, "text": "x" * 20_000})
                os.write(1, b"raw")
    """)
    assert mission.ending()["status"] == "completed"
    assert [big["n"] for big in mission.data("big")] == list(range(200))


def test_an_exception_is_retried_from_the_checkpoint_and_keeps_its_answer(as_command):
    source = """
        with BlockingEmitter() as emitter:
            answer = emitter.ask("q", "Well?")
            if emitter.attempt == 1:
                emitter.checkpoint("half", {"done": 5})
                raise OSError("flaky")
            emitter.result = {"from": emitter.last_checkpoint, "answer": answer}
    """
    mission = as_command(source, "max_attempts = 2")
    mission.wait_for_event("input-requested")
    mission.answer("q", "go")
    assert mission.ending().items() >= {"status": "completed", "from": {"done": 5}, "answer": "go"}.items()
