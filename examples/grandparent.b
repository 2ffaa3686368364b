% A task in Aleph's form. The positive examples are in grandparent.f, and the negative ones in grandparent.n.
:- modeh(*, grandparent(+person, -person)).
:- modeb(*, parent(+person, -person)).
:- determination(grandparent/2, parent/2).

parent(X, Y) :- mother(X, Y) ; father(X, Y).

mother(ann, bea).  mother(ann, carl).  mother(bea, dora).  mother(bea, emil).  mother(dora, hugo).
father(abe, bea).  father(abe, carl).  father(carl, fay).  father(emil, ida).
