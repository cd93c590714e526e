"""The estimate: a first price for an item, from which the trees start. It is half of the model.

Trees cannot tell thousands of rare labels or words apart, and a linear model can. So `layout` and `tokens` turn an item
into a sparse row, `ridge` adds up the tokens' effects, `networks` learn what does not add up, and `order` keeps a
better item from being priced lower. `fitting` fits them in turn, and `model` prices with the result.
"""
