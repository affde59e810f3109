"""The old names of Hadoop's properties."""

_OLD_NAMES = {
    "mapreduce.job.reduces": ["mapred.reduce.tasks"],
    "mapreduce.job.maps": ["mapred.map.tasks"],
    "mapreduce.job.name": ["mapred.job.name"],
    "mapreduce.job.id": ["mapred.job.id"],
    "mapreduce.job.queuename": ["mapred.job.queue.name"],
    "mapreduce.job.priority": ["mapred.job.priority"],
    "mapreduce.job.user.name": ["user.name"],
    "mapreduce.job.local.dir": ["job.local.dir"],
    "mapreduce.job.working.dir": ["mapred.working.dir"],
    "mapreduce.job.cache.files": ["mapred.cache.files"],
    "mapreduce.job.cache.archives": ["mapred.cache.archives"],
    "mapreduce.job.cache.local.files": ["mapred.cache.localFiles"],
    "mapreduce.job.cache.local.archives": ["mapred.cache.localArchives"],
    "mapreduce.job.output.key.comparator.class": ["mapred.output.key.comparator.class"],
    "mapreduce.job.output.group.comparator.class": ["mapred.output.value.groupfn.class"],
    "mapreduce.map.output.key.field.separator": ["map.output.key.field.separator"],
    "mapreduce.partition.keypartitioner.options": ["mapred.text.key.partitioner.options"],
    "mapreduce.partition.keycomparator.options": ["mapred.text.key.comparator.options"],
    "mapreduce.fieldsel.data.field.separator": ["mapred.data.field.separator"],
    "mapreduce.fieldsel.map.output.key.value.fields.spec": ["map.output.key.value.fields.spec"],
    "mapreduce.fieldsel.reduce.output.key.value.fields.spec": ["reduce.output.key.value.fields.spec"],
    "mapreduce.output.textoutputformat.separator": ["mapred.textoutputformat.separator"],
    "mapreduce.output.fileoutputformat.outputdir": ["mapred.output.dir"],
    "mapreduce.output.fileoutputformat.compress": ["mapred.output.compress"],
    "mapreduce.output.fileoutputformat.compress.codec": ["mapred.output.compression.codec"],
    "mapreduce.input.fileinputformat.inputdir": ["mapred.input.dir"],
    "mapreduce.input.fileinputformat.input.dir.recursive": ["mapred.input.dir.recursive"],
    "mapreduce.input.fileinputformat.split.minsize": ["mapred.min.split.size"],
    "mapreduce.input.fileinputformat.split.maxsize": ["mapred.max.split.size"],
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": ["key.value.separator.in.input.line"],
    "mapreduce.input.lineinputformat.linespermap": ["mapred.line.input.format.linespermap"],
    "mapreduce.input.linerecordreader.line.maxlength": ["mapred.linerecordreader.maxlength"],
    "mapreduce.map.maxattempts": ["mapred.map.max.attempts"],
    "mapreduce.reduce.maxattempts": ["mapred.reduce.max.attempts"],
    "mapreduce.map.speculative": ["mapred.map.tasks.speculative.execution"],
    "mapreduce.reduce.speculative": ["mapred.reduce.tasks.speculative.execution"],
    "mapreduce.map.failures.maxpercent": ["mapred.max.map.failures.percent"],
    "mapreduce.reduce.failures.maxpercent": ["mapred.max.reduce.failures.percent"],
    "mapreduce.map.skip.maxrecords": ["mapred.skip.map.max.skip.records"],
    "mapreduce.reduce.skip.maxgroups": ["mapred.skip.reduce.max.skip.groups"],
    "mapreduce.map.output.compress": ["mapred.compress.map.output"],
    "mapreduce.map.input.file": ["map.input.file"],
    "mapreduce.map.input.start": ["map.input.start"],
    "mapreduce.map.input.length": ["map.input.length"],
    "mapreduce.task.timeout": ["mapred.task.timeout"],
    "mapreduce.task.io.sort.mb": ["io.sort.mb"],
    "mapreduce.task.partition": ["mapred.task.partition"],
    "mapreduce.task.ismap": ["mapred.task.is.map"],
    "mapreduce.task.attempt.id": ["mapred.task.id"],
    "mapreduce.task.id": ["mapred.tip.id"],
    "mapreduce.task.output.dir": ["mapred.work.output.dir"],
    "mapreduce.input.pathFilter.class": ["mapred.input.pathFilter.class"],
    "mapreduce.output.fileoutputformat.compress.type": ["mapred.output.compression.type"],
    "mapreduce.job.end-notification.url": ["job.end.notification.url"],
    "fs.defaultFS": ["fs.default.name"],
    "fs.permissions.umask-mode": ["dfs.umaskmode"],
    "dfs.blocksize": ["dfs.block.size"],
    "dfs.namenode.http-address": ["dfs.http.address"],
}
_CURRENT_NAMES = {old: name for name, olds in _OLD_NAMES.items() for old in olds}


def canonical(name: str) -> str:
    """A property's current name."""
    return _CURRENT_NAMES.get(name, name)


def aliases(name: str) -> list[str]:
    """All of a property's names, the current one first."""
    return [canonical(name), *_OLD_NAMES.get(canonical(name), ())]
