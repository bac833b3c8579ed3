from cannonade.formats.suite import Case


def case_with(*evaluations, prompt="What colour is the sky?", **more):
    return Case.model_validate({"id": "c", "input": {"prompt": prompt}, "evaluations": list(evaluations), **more})


async def check(grader, output, **evaluation):
    return (await grader.grade(case_with(evaluation), output)).results[0]


def custom(code):
    return {"type": "custom", "customValidator": {"code": code}}
