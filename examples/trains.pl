% train(id, direction)
% car(train, id, length, roof)
train(t1, east).
train(t2, east).
train(t3, west).
car(t1, c1, short, flat).
car(t1, c2, long, open).
car(t2, c3, short, peaked).
car(t3, c4, long, flat).
car(t3, c5, short, open).
