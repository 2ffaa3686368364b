grandparent(ann, dora).
grandparent(ann, emil).
grandparent(ann, fay).
grandparent(abe, dora).
grandparent(abe, fay).
grandparent(bea, hugo).
grandparent(bea, ida).
