"""Usage: chains.py MILLISECONDS SCENARIO...

Spends so much CPU time in each scenario. Each has few chains of calls, which the tests know.
"""

import os
import sys
import time

SECONDS = int(sys.argv[1]) / 1000


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


class Shop:
    def __init__(self):
        self.total = 0

    def checkout(self):
        return price(self.total)


def price(total):
    return total + 1


def items():
    yield price(1)
    yield price(2)


def key(number):
    return price(number)


def steady():
    """Tiny calls, so that ticks land on every instruction that enters or leaves a frame."""
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        for _ in range(300):
            Shop().checkout()
            for _ in items():
                pass
            min(1, 2, key=key)


def compare(_left, _right):
    spin()
    return 0


def callback():
    import ctypes
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, kind(compare))


async def handler():
    spin()


async def serve():
    await handler()


def coroutines():
    import asyncio
    asyncio.run(serve())


def digest():
    import hashlib
    block = bytes(1 << 20)
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        hashlib.sha256(block)


def threads():
    import threading
    both = [threading.Thread(target=digest), threading.Thread(target=spin)]
    for thread in both:
        thread.start()
    for thread in both:
        thread.join()


def worker():
    spin(SECONDS / 4)


def forks():
    for _ in range(4):
        if not os.fork():
            worker()
            os._exit(0)
        os.wait()


def descend(depth):
    return descend(depth - 1) if depth > 1 else spin()


def deep():
    descend(600)


def shallow():
    descend(50)


def abyss():
    sys.setrecursionlimit(2000)
    descend(1500)


def witness_0():
    spin(SECONDS / 60)


def witness_1():
    spin(SECONDS / 60)


def witness_2():
    spin(SECONDS / 60)


def made():
    """Each function is freed before the next is made, so they share an address."""
    for number in range(10, 70):
        scope = {"witness": globals()[f"witness_{number % 3}"]}
        exec(compile(f"def made_{number}(): witness()", f"<made {number}>", "exec"), scope)
        scope.pop(f"made_{number}")()


def old(function):
    for _ in range(25):
        function()


def new(function):
    function()


def replaced():
    """Two functions that have long been running are freed, and their likes made in their place.

    The outer is of a file, and calls the inner. That is generated, and calls what it always did.
    """
    for caller in old, new:
        scope = {"spin": spin, "time": SECONDS / 25}
        exec(compile(f"def inner_{caller.__name__}(): spin(time)", "<made>", "exec"), scope)
        scope["inner"] = scope.pop(f"inner_{caller.__name__}")
        exec(compile(f"def outer_{caller.__name__}(): inner()", "loaded.py", "exec"), scope)
        caller(scope[f"outer_{caller.__name__}"])
        scope.clear()


def größe():
    価格()


def 価格():
    𠮷()


def 𠮷():
    spin()


def announce():
    print("ready", flush=True)


for scenario in sys.argv[2:]:
    globals()[scenario]()
