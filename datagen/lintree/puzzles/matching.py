"""Sokoban's heuristic: the cheapest way to assign each box a target of its own."""

import numpy as np

from datagen.lintree.puzzles.rules import STATE_BYTES
from datagen_formats.kernel import Bytes, helper, stack_array

_FAR = 1 << 20


@helper
def cheapest_matching(boxes: Bytes, targets: Bytes) -> int:
    """Return the least total Manhattan distance of any pairing of boxes with targets, by the Hungarian method.

    The arguments are equally long lists of cells. The prices are the method's dual variables, and `holder` gives the
    box that is assigned to each target.
    """
    count = len(boxes) // 2
    box_price, target_price = stack_array(STATE_BYTES, np.int32), stack_array(STATE_BYTES, np.int32)
    holder, came_from = stack_array(STATE_BYTES, np.int32), stack_array(STATE_BYTES, np.int32)
    slack, visited = stack_array(STATE_BYTES, np.int32), stack_array(STATE_BYTES, np.bool_)
    for index in range(count + 1):
        box_price[index], target_price[index], holder[index] = 0, 0, -1

    for new_box in range(count):
        # The new box starts on a spare target, and we grow the cheapest chain of swaps from there to a free one.
        current = count
        holder[current] = new_box
        for target in range(count + 1):
            slack[target], visited[target] = _FAR, False
        while holder[current] >= 0:
            visited[current] = True
            box, least, nearest = holder[current], _FAR, 0
            for target in range(count):
                if not visited[target]:
                    cost = abs(boxes[2 * box] - targets[2 * target]) + abs(boxes[2 * box + 1] - targets[2 * target + 1])
                    cost -= box_price[box] + target_price[target]
                    if cost < slack[target]:
                        slack[target], came_from[target] = cost, current
                    if slack[target] < least:
                        least, nearest = slack[target], target
            for target in range(count + 1):
                if visited[target]:
                    box_price[holder[target]] += least
                    target_price[target] -= least
                else:
                    slack[target] -= least
            current = nearest
        while current != count:
            holder[current] = holder[came_from[current]]
            current = came_from[current]
    return -int(target_price[count])
