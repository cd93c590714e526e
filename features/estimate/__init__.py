"""The estimate: a first price for an item, from which the trees start. It is half of the model.

Trees cannot tell thousands of rare labels or words apart, and a linear model can. So `tokens` turns an item into a
sparse row, `ridge` adds up the tokens' effects, `networks` learn what does not add up, and `model` joins the three.
"""
