import multiprocessing
from fractions import Fraction

from hushstat.ledger.ledger import Request
from hushstat.privacy.cost import Cost

FORK = multiprocessing.get_context("fork")


def cost(epsilon, delta=0):
    return Cost(Fraction(epsilon), Fraction(delta))


def ask(ledger, epsilon=1, delta=0, *, prepare=lambda: None, compute=lambda _: b"answer", **request):
    return ledger.answer(
        Request(cost(epsilon, delta), "a question", **request), prepare, lambda prepared, _: compute(prepared)
    )


def spent(ledger, budget="default"):
    return ledger.budget(budget).balance.spent.epsilon


def never(*_):
    raise AssertionError("this step must not run")


def start(function, *arguments):
    process = FORK.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def finish(*processes):
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0] * len(processes)


def people(count=200):
    return {"id": list(range(count)), "pay": [person % 70 for person in range(count)]}


def write_people(path, count=200):
    path.write_text(
        "id,pay\n" + "".join(f"{i},{pay}\n" for i, pay in zip(*people(count).values(), strict=True))
    )
    return path
